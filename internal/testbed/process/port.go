package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
	"time"
)

// Ports come from below the ranges that Linux and macOS hand to outgoing connections and to listeners on port 0.
const (
	firstPort = 20000
	lastPort  = 32000
)

// Port is a TCP port on loopback that is kept for a server to listen on, also while that server is down.
type Port struct {
	// Addr is 127.0.0.1:Number.
	Addr   string
	Number int

	claim net.PacketConn
}

// ReservePort finds a free port that no other caller, in any process, gets until it is released. The claim is the
// UDP port of the same number, which the kernel gives to one process at a time and frees when that process ends.
func ReservePort() (*Port, error) {
	var err error
	for range 200 {
		number := firstPort + rand.IntN(lastPort-firstPort)
		port := &Port{Number: number, Addr: "127.0.0.1:" + strconv.Itoa(number)}
		if port.claim, err = net.ListenPacket("udp", port.Addr); err != nil {
			continue
		}
		if err = port.unused(); err == nil {
			return port, nil
		}
		port.Release()
	}
	return nil, fmt.Errorf("find a free port between %d and %d: %w", firstPort, lastPort, err)
}

// unused returns nil if nothing listens on the port. It dials, because a listener that is opened as a probe can
// outlive its Close: a child holds copies of its parent's sockets between its fork and its exec.
func (p *Port) unused() error {
	conn, err := net.DialTimeout("tcp", p.Addr, time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(fmt.Errorf("%s is in use", p.Addr), conn.Close())
}

// Release gives the port up.
func (p *Port) Release() { _ = p.claim.Close() }
