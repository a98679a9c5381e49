// Package browser drives headless Chromium for tests, by the DevTools protocol on a pair of pipes.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/fleet/fleet/internal/testbed/must"
	"github.com/fleet/fleet/internal/testbed/wait"
)

// Find returns the path of Chromium or Chrome, or an empty one.
func Find() string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// Browser is one Chromium with an empty profile. It serves one goroutine.
type Browser struct {
	commands, replies *os.File
	reader            *bufio.Reader
	lastID            int
	// complaints holds what each page's console has had of errors, by session.
	complaints map[string][]string
	log        string
}

// Start runs the browser at path until the test ends. It also ends with the test's process, whose pipe it reads.
func Start(t testing.TB, path string) *Browser {
	t.Helper()
	// The browser's children may write here for a moment after it has ended, which would fail t.TempDir.
	dir, err := os.MkdirTemp("", "browser")
	must.OK(t, err)
	b := &Browser{complaints: map[string][]string{}, log: filepath.Join(dir, "log")}
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + dir, "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage",
		"--no-proxy-server", "--disable-lcd-text",
		// The browser reaches no host but loopback, which is also what every name under .test is.
		"--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // It does not start as root otherwise.
	}
	theirCommands, commands, err := os.Pipe()
	must.OK(t, err)
	defer theirCommands.Close()
	replies, theirReplies, err := os.Pipe()
	must.OK(t, err)
	defer theirReplies.Close()
	log, err := os.Create(b.log)
	must.OK(t, err)
	defer log.Close()
	cmd := exec.Command(path, append(args, "about:blank")...)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{theirCommands, theirReplies}, log
	must.OK(t, cmd.Start())
	b.commands, b.replies, b.reader = commands, replies, bufio.NewReader(replies)
	t.Cleanup(func() {
		commands.Close()
		defer time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait() // How it ended says nothing about the test.
		replies.Close()
		_ = os.RemoveAll(dir)
	})
	return b
}

// params are those of a command. The protocol has hundreds of shapes for them.
type params map[string]any

type message struct {
	ID        int    `json:"id"`
	SessionID string `json:"sessionId"`
	Method    string `json:"method"`
	Params    json.RawMessage
	Result    json.RawMessage
	Error     *struct{ Message string }
}

// call sends a command and decodes its result, unless that is nil. Events that come meanwhile are noted.
func (b *Browser) call(session, method string, arguments params, result any) error {
	b.lastID++
	command := params{"id": b.lastID, "method": method, "params": arguments}
	if session != "" {
		command["sessionId"] = session
	}
	encoded, err := json.Marshal(command)
	if err == nil {
		_, err = b.commands.Write(append(encoded, 0))
	}
	if err == nil {
		err = b.replies.SetReadDeadline(time.Now().Add(wait.Timeout))
	}
	for err == nil {
		var reply message
		if reply, err = b.read(); err != nil || reply.ID != b.lastID {
			continue
		}
		switch {
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error.Message)
		case result == nil:
			return nil
		}
		return json.Unmarshal(reply.Result, result)
	}
	log, _ := os.ReadFile(b.log) // It only adds to the error.
	return fmt.Errorf("%s: %w; the browser's log ends with:\n%s", method, err, log[max(len(log)-2000, 0):])
}

func (b *Browser) read() (m message, err error) {
	encoded, err := b.reader.ReadBytes(0)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(encoded[:len(encoded)-1], &m); err != nil {
		return m, err
	}
	var logged struct{ Entry struct{ Source string } }
	violation := m.Method == "Log.entryAdded" && json.Unmarshal(m.Params, &logged) == nil && logged.Entry.Source == "security"
	if violation || m.Method == "Runtime.exceptionThrown" {
		b.complaints[m.SessionID] = append(b.complaints[m.SessionID], string(m.Params))
	}
	return m, nil
}
