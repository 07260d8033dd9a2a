package proc

import (
	"io"
	"os/exec"
	"syscall"

	"opbridge/internal/tempdir"
)

// A guard is a shell that runs a script when its standard input closes. The kernel closes it however
// this program ends, so the script runs even after kill -9. The guard leads a process group of its own,
// which keeps Ctrl-C from reaching it.
type guard struct {
	cmd   *exec.Cmd
	stdin io.Closer
}

func startGuard(script string) (*guard, error) {
	cmd := exec.Command("/bin/sh", "-c", "read -r _; "+script, "opbridge-guard")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guard{cmd: cmd, stdin: stdin}, cmd.Start()
}

// fire runs the script now and waits for it.
func (g *guard) fire() {
	_ = g.stdin.Close()
	_ = g.cmd.Wait() // A script that kills its own group has no useful status.
}

// Dir is a temporary directory. It is removed when this program ends or lets go of the Dir, at the latest.
type Dir struct {
	Path   string
	Remove func()
}

// TempDir creates a Dir whose name contains label.
func TempDir(label string) (*Dir, error) {
	path, remove, err := tempdir.Make("", "opbridge-"+label+"-")
	return &Dir{Path: path, Remove: remove}, err
}
