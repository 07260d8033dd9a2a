// Package tempdir keeps users' rows from outliving the command that had to put them on disk.
package tempdir

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Make makes a directory that is removed even after kill -9, by a shell that waits for a pipe from us to close.
func Make(parent, prefix string) (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp(parent, prefix); err != nil {
		return "", nil, err
	}
	// The second attempt is for files that a process wrote while it was being killed.
	janitor := exec.Command("/bin/sh", "-c", `read -r _; rm -rf -- "$0" || { sleep 2; rm -rf -- "$0"; }`, dir)
	// In a group of its own, it outlives Ctrl-C.
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := janitor.StdinPipe()
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	_ = janitor.Start() // A container without a shell loses its files anyway.
	return dir, func() {
		_ = os.RemoveAll(dir) // The janitor tries again.
		_ = pipe.Close()
		_ = janitor.Wait()
	}, nil
}
