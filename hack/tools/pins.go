package main

import "runtime"

const kubernetesVersion = "1.34.3"

// pin is one outside program, and the ways to get it.
type pin struct {
	// name is the program's name in .tools/bin.
	name string
	// command is the name that its makers give it, if that differs.
	command string
	version string
	// versionArgs make it print its version.
	versionArgs []string
	// conda names the conda-forge package that has this version, if one does.
	conda string
	// url is the makers' build for this machine, if they publish one. Its checksum is at url + ".sha256".
	url    string
	source goSource
	// onRequest keeps it from being installed unless it is named.
	onRequest bool
	// optional is for a program that no source offers on every machine. Its tests take any version, or skip.
	optional bool
}

// goSource says how to build a program with Go.
type goSource struct {
	module string
	// dir is the program's directory in the module.
	dir string
	// versionVariable, if set, is where the linker must put the version.
	versionVariable string
	// siblingVersion is the version of the modules that the module's go.mod replaces with its own directories.
	siblingVersion string
}

func pins() []pin {
	const onlyLinux, anySystem = false, true
	return []pin{
		{
			// conda-forge's etcd is too old to report a watch's progress.
			name: "etcd", version: "3.7.4", versionArgs: []string{"--version"},
			source: goSource{module: "go.etcd.io/etcd/server/v3"},
		},
		kubernetesPin("kube-apiserver", "kubernetes-server", onlyLinux, "--version"),
		kubernetesPin("kube-controller-manager", "kubernetes-server", onlyLinux, "--version"),
		nodePin("kube-scheduler"), nodePin("kube-proxy"), nodePin("kubelet"),
		{
			name: "kind", version: "0.31.0", versionArgs: []string{"version"}, conda: "kubernetes-kind", onRequest: true,
			source: goSource{module: "sigs.k8s.io/kind"},
		},
		kubernetesPin("kubectl", "kubernetes-client", anySystem, "version", "--client"),
		{
			name: "helm", version: "3.19.0", versionArgs: []string{"version", "--short"}, conda: "kubernetes-helm",
			source: goSource{module: "helm.sh/helm/v3", dir: "cmd/helm", versionVariable: "helm.sh/helm/v3/internal/version.version"},
		},
		{
			name: "cosign", version: "3.0.4", versionArgs: []string{"version"}, conda: "cosign",
			source: goSource{module: "github.com/sigstore/cosign/v3", dir: "cmd/cosign"},
		},
		{
			name: "cosign2", command: "cosign", version: "2.6.0", versionArgs: []string{"version"}, conda: "cosign",
			source: goSource{module: "github.com/sigstore/cosign/v2", dir: "cmd/cosign"},
		},
		{
			name: "kustomize", version: "5.8.1", versionArgs: []string{"version"}, conda: "kustomize",
			source: goSource{module: "sigs.k8s.io/kustomize/kustomize/v5"},
		},
		{
			name: "oras", version: "1.2.3", versionArgs: []string{"version"}, conda: "oras",
			source: goSource{module: "oras.land/oras", dir: "cmd/oras"},
		},
		{name: "sshd", version: "10.5p1", versionArgs: []string{"-V"}, conda: "openssh", optional: true},
		{
			name: "golangci-lint", version: "2.12.2", versionArgs: []string{"version"}, conda: "golangci-lint",
			source: goSource{module: "github.com/golangci/golangci-lint/v2", dir: "cmd/golangci-lint"},
		},
		{
			name: "controller-gen", version: "0.23.0", versionArgs: []string{"--version"},
			source: goSource{module: "sigs.k8s.io/controller-tools", dir: "cmd/controller-gen"},
		},
	}
}

// nodePin is a part of Kubernetes that only "make test-node" runs.
func nodePin(name string) pin {
	p := kubernetesPin(name, "kubernetes-server", false, "--version")
	p.onRequest = true
	return p
}

func kubernetesPin(name, conda string, publishedForAnySystem bool, versionArgs ...string) pin {
	p := pin{
		name: name, version: kubernetesVersion, versionArgs: versionArgs, conda: conda,
		source: goSource{
			module: "k8s.io/kubernetes", dir: "cmd/" + name,
			versionVariable: "k8s.io/component-base/version.gitVersion",
			siblingVersion:  "v0" + kubernetesVersion[1:],
		},
	}
	if publishedForAnySystem || runtime.GOOS == "linux" {
		p.url = "https://dl.k8s.io/release/v" + kubernetesVersion + "/bin/" + runtime.GOOS + "/" + runtime.GOARCH + "/" + name
	}
	return p
}
