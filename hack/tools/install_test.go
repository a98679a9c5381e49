package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleet/fleet/internal/testbed/must"
)

func script(output string) string { return "#!/bin/sh\necho '" + output + "'\n" }

func writeProgram(t *testing.T, dir, name, content string) {
	t.Helper()
	must.OK(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o755))
}

func serve(t *testing.T, files map[string]string) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		content, ok := files[req.URL.Path]
		if !ok {
			http.NotFound(w, req)
			return
		}
		fmt.Fprint(w, content)
	}))
	t.Cleanup(server.Close)
	return server
}

func newInstaller(t *testing.T, searchPath ...string) *installer {
	t.Helper()
	return &installer{dir: t.TempDir(), searchPath: searchPath, progress: io.Discard}
}

// wantInstalled installs p and checks what it prints.
func wantInstalled(t *testing.T, in *installer, p pin, want string) {
	t.Helper()
	must.OK(t, in.install(t.Context(), p))
	out, err := output(exec.Command(filepath.Join(in.dir, "bin", p.name)))
	if got := strings.TrimSpace(string(out)); err != nil || got != want {
		t.Fatalf("the installed program prints %q (%v), want %q", got, err, want)
	}
}

func TestOnlyThePinnedVersionIsTakenFromPATH(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	writeProgram(t, first, "tool2", script("v1.2.30 built with go1.2.3"))
	writeProgram(t, second, "tool", script("v1.2.3+dirty"))
	in, p := newInstaller(t, first, second), pin{name: "tool2", command: "tool", version: "1.2.3"}
	wantInstalled(t, in, p, "v1.2.3+dirty")

	writeProgram(t, second, "tool", script("v2.0.0"))
	err := in.install(t.Context(), p)
	if want := "cannot get tool2 1.2.3; put that version on PATH"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("after the program on PATH was upgraded: got %v, want %q", err, want)
	}
	p.optional = true
	if err := in.install(t.Context(), p); err != nil {
		t.Errorf("the lack of an optional program is an error: %v", err)
	}
}

func TestCondaComesBeforeTheMakers(t *testing.T) {
	program := script("downloaded")
	server := serve(t, map[string]string{"/tool": program, "/tool.sha256": fmt.Sprintf("%x\n", sha256.Sum256([]byte(program)))})
	p := pin{name: "tool", version: "1.2.3", conda: "tools", url: server.URL + "/tool"}
	bin := t.TempDir()

	// This conda installs a program that prints the arguments after the prefix.
	writeProgram(t, bin, "conda", `#!/bin/sh
prefix=$5; shift 5; mkdir -p "$prefix/bin"
printf '#!/bin/sh\necho %s\n' "$*" >"$prefix/bin/tool"; chmod +x "$prefix/bin/tool"
`)
	wantInstalled(t, newInstaller(t, bin), p, "--override-channels --channel conda-forge tools=1.2.3")

	writeProgram(t, bin, "conda", "#!/bin/sh\nexit 1\n")
	in := newInstaller(t, bin)
	wantInstalled(t, in, p, "downloaded")

	server.Close()
	wantInstalled(t, in, p, "downloaded")
	p.version = "1.2.4"
	if err := in.install(t.Context(), p); err == nil {
		t.Error("the earlier version passes for a new pin")
	}
}

func TestADownloadMustMatchItsChecksum(t *testing.T) {
	program := script("tampered")
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"wrong":      {map[string]string{"/tool": program, "/tool.sha256": strings.Repeat("0", 64)}, "the published checksum is"},
		"empty":      {map[string]string{"/tool": program, "/tool.sha256": ""}, "the published checksum is"},
		"missing":    {map[string]string{"/tool": program}, "tool.sha256 answers 404"},
		"no program": {map[string]string{"/tool.sha256": strings.Repeat("0", 64)}, "tool answers 404"},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInstaller(t)
			err := in.install(t.Context(), pin{name: "tool", version: "1.2.3", url: serve(t, test.files).URL + "/tool"})
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
			if left, _ := filepath.Glob(filepath.Join(in.dir, "*", "*", "*")); len(left) > 0 {
				t.Errorf("files are left: %v", left)
			}
		})
	}
}

// addModule adds a module to the files of a Go module proxy.
func addModule(t *testing.T, proxy map[string]string, module, version, goMod, source string) {
	t.Helper()
	var archive bytes.Buffer
	zipped := zip.NewWriter(&archive)
	for name, content := range map[string]string{"go.mod": goMod, "source.go": source} {
		file, err := zipped.Create(module + "@" + version + "/" + name)
		must.OK(t, err)
		fmt.Fprint(file, content)
	}
	must.OK(t, zipped.Close())
	base := "/" + module + "/@v/" + version
	proxy[base+".info"], proxy[base+".mod"], proxy[base+".zip"] = `{"Version":"`+version+`"}`, goMod, archive.String()
}

func TestAModuleWithReplaceLinesIsBuilt(t *testing.T) {
	proxy := map[string]string{}
	addModule(t, proxy, "example.com/part", "v0.2.3", "module example.com/part\ngo 1.26.0\n", "package part\nvar Version string\n")
	addModule(t, proxy, "example.com/tool", "v1.2.3",
		"module example.com/tool\ngo 1.26.0\nrequire example.com/part v0.0.0\nreplace example.com/part => ./staging/part\n",
		`package main; import ("os"; "example.com/part"); func main() { os.Stdout.WriteString(part.Version) }`)
	t.Setenv("GOPROXY", serve(t, proxy).URL)
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOMODCACHE", t.TempDir())
	t.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -modcacherw")

	source := goSource{module: "example.com/tool", versionVariable: "example.com/part.Version", siblingVersion: "v0.2.3"}
	wantInstalled(t, newInstaller(t), pin{name: "tool", version: "1.2.3", source: source}, "v1.2.3")
}
