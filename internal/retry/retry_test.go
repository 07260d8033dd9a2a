package retry

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsInStepEndTogetherAndAreNeverBrief(t *testing.T) {
	const interval = 500 * time.Millisecond
	synctest.Test(t, func(t *testing.T) {
		for range 100 {
			time.Sleep(7 * time.Millisecond)
			wait := InStep(interval)
			if end := time.Now().Add(wait); !end.Equal(end.Truncate(interval)) || (wait-interval).Abs() > interval/2 {
				t.Fatalf("a wait of %v ends at %v", wait, end)
			}
		}
	})
}
