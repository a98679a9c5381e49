package protocol

import "github.com/fleet/fleet/api/v1alpha1"

// RecordResource names the records in a request's path.
const RecordResource = "clusterrecords"

// AcceptMetadata is the Accept header of a record's writers. It spares the hub the encoding of what they know already.
const AcceptMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

// AllFacts names every fact.
func AllFacts() []v1alpha1.FactName {
	return []v1alpha1.FactName{
		v1alpha1.FactClusterName, v1alpha1.FactClusterNamespace,
		v1alpha1.FactClusterLabels, v1alpha1.FactClusterAnnotations, v1alpha1.FactClusterValues,
	}
}

// FactsKey returns the key under which a record stores facts. Equal facts have equal keys.
func FactsKey(facts *v1alpha1.Facts) string { return hashJSON(facts)[:16] }
