package process_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/process"
)

func shell(t *testing.T, script string) *process.Process {
	t.Helper()
	p := &process.Process{Name: "script", Path: "/bin/sh", Args: []string{"-c", script}, Log: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(p.Kill)
	return p
}

func TestStartReportsAnEarlyDeathWithItsLastWords(t *testing.T) {
	p := shell(t, "echo no such flag >&2; exit 2")
	p.Ready = func(context.Context) error { return errors.New("not yet") }
	err := p.Start(t.Context())
	if want := "script died (exit status 2); " + p.Log + " ends with:\nno such flag"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestStopKillsAProcessThatIgnoresIt(t *testing.T) {
	p := shell(t, "trap '' TERM; echo deaf; exec sleep 1000")
	p.Grace = 10 * time.Millisecond
	p.Died = func(death *process.DiedError) { t.Errorf("a stop is reported as a death: %v", death) }
	p.Ready = func(context.Context) error {
		if !strings.Contains(p.LogTail(1), "deaf") {
			return errors.New("not yet")
		}
		return nil
	}
	must.OK(t, p.Start(t.Context()))
	if p.Stop(); p.PID() != 0 {
		t.Errorf("process %d is still running", p.PID())
	}
}

func TestAServerKeepsItsPortWhileItIsDown(t *testing.T) {
	server, err := process.Serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	must.OK(t, err)
	defer server.Close()
	check := process.AnswersOK("http://" + server.Addr())

	server.Down()
	if check(t.Context()) == nil {
		t.Error("it answers while it is down")
	}
	if claim, err := net.ListenPacket("udp", server.Addr()); err == nil {
		claim.Close()
		t.Error("another caller could claim its port")
	}
	if err := errors.Join(server.Up(), check(t.Context())); err != nil {
		t.Errorf("after it came up again: %v", err)
	}
}

// A child holds copies of all its parent's sockets between its fork and its exec.
func TestServersStartAndRestartWhileOtherTestsStartPrograms(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var forks sync.WaitGroup
	defer forks.Wait()
	defer stop()
	for range 4 {
		forks.Go(func() {
			for ctx.Err() == nil {
				_ = exec.CommandContext(ctx, "true").Run()
			}
		})
	}
	for range 100 {
		server, err := process.Serve(http.NotFoundHandler())
		must.OK(t, err)
		server.Down()
		err = server.Up()
		if server.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
