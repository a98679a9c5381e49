// Package jsonwatch reads a watch of one kind in a single pass. client-go first works out what each event and its object
// are, and so parses them five times, which for records is a third of the controller's work.
package jsonwatch

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// Open sends request as a watch with options. Each event's object is decoded into what newObject returns.
func Open(ctx context.Context, request *rest.Request, options metav1.ListOptions, newObject func() runtime.Object) (watch.Interface, error) {
	options.Watch = true
	body, err := request.SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON).Stream(ctx)
	if err != nil {
		return nil, err
	}
	reporter := apierrors.NewClientErrorReporter(http.StatusInternalServerError, http.MethodGet, "ClientWatchDecoding")
	return watch.NewStreamWatcher(&decoder{body: body, stream: json.NewDecoder(body), newObject: newObject}, reporter), nil
}

type decoder struct {
	body      io.Closer
	stream    *json.Decoder
	newObject func() runtime.Object
}

// Decode implements [watch.Decoder].
func (d *decoder) Decode() (kind watch.EventType, object runtime.Object, err error) {
	if err := d.expect('{'); err != nil {
		return "", nil, err
	}
	// early holds an object that comes before its event's type, as it may through a proxy.
	var early json.RawMessage
	for err == nil && d.stream.More() {
		var key json.Token
		switch key, err = d.stream.Token(); {
		case err != nil:
		case key == "type":
			err = d.stream.Decode(&kind)
		case key == "object" && kind != "":
			object = d.objectOf(kind)
			err = d.stream.Decode(object)
		case key == "object":
			err = d.stream.Decode(&early)
		default:
			err = d.stream.Decode(new(json.RawMessage))
		}
	}
	if err == nil {
		err = d.expect('}')
	}
	if err == nil && early != nil {
		object = d.objectOf(kind)
		err = json.Unmarshal(early, object)
	}
	if err == nil && (kind == "" || object == nil) {
		err = fmt.Errorf("a watch event of the type %q lacks its type or its object", kind)
	}
	return kind, object, err
}

func (d *decoder) objectOf(kind watch.EventType) runtime.Object {
	if kind == watch.Error {
		return &metav1.Status{}
	}
	return d.newObject()
}

func (d *decoder) expect(want json.Delim) error {
	token, err := d.stream.Token()
	if err == nil && token != want {
		return fmt.Errorf("a watch event has %v where %v belongs", token, want)
	}
	return err
}

// Close implements [watch.Decoder].
func (d *decoder) Close() { _ = d.body.Close() }
