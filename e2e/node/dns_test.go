package node

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/fleet/fleet/internal/testbed/must"
)

// serveDNS stands in for cluster DNS, whose image cannot be pulled. It knows the addresses of Services.
func (n *node) serveDNS(t *testing.T) {
	conn, err := net.ListenPacket("udp", net.JoinHostPort(nodeIP, "53"))
	must.OK(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for {
			packet := make([]byte, 1500)
			size, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			go func() {
				if answer, err := n.answer(packet[:size]); err == nil {
					_, _ = conn.WriteTo(answer, from) // The client asks again.
				}
			}()
		}
	}()
}

func (n *node) answer(packet []byte) ([]byte, error) {
	var query dnsmessage.Message
	if err := query.Unpack(packet); err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true}, Questions: query.Questions}
	for _, question := range query.Questions {
		name, inCluster := strings.CutSuffix(question.Name.String(), ".svc.cluster.local.")
		service, namespace, _ := strings.Cut(name, ".")
		if !inCluster || namespace == "" || strings.Contains(namespace, ".") {
			reply.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			reply.Answers, reply.RCode = n.serviceAddress(question, namespace, service)
		}
	}
	return reply.Pack()
}

func (n *node) serviceAddress(question dnsmessage.Question, namespace, service string) ([]dnsmessage.Resource, dnsmessage.RCode) {
	out, err := n.tryKubectl("get", "service/"+service, "--namespace="+namespace, "--ignore-not-found", "--output=jsonpath={.spec.clusterIP}")
	if err != nil {
		return nil, dnsmessage.RCodeServerFailure
	}
	ip, err := netip.ParseAddr(out)
	if err != nil {
		return nil, dnsmessage.RCodeNameError
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
	return []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: ip.As4()}}}, dnsmessage.RCodeSuccess
}
