package cli

import (
	"os"
	"runtime/debug"
)

// CollectSooner halves Go's GOGC, unless the user has set it. It suits a heap that is mostly reused buffers
// without pointers: they are cheap to collect around, and in a long run garbage would grow to their size.
func CollectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
