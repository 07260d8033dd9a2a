//go:build profile

package cli

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"time"
)

// A program built with this tag leaves CPU profiles beside its binary: one
// each second, because a benchmark ends it with SIGKILL.
func init() {
	go func() {
		for {
			if err := profileSecond(); err != nil {
				log.Fatal(err)
			}
		}
	}()
}

func profileSecond() error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	time.Sleep(time.Second)
	pprof.StopCPUProfile()
	return os.WriteFile(fmt.Sprintf("%s-%d.pprof", binary, time.Now().UnixNano()), profile.Bytes(), 0o644)
}
