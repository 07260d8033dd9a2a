package main

import (
	"cmp"
	"context"
	"time"

	"opbridge/internal/retry"
)

const idleTime = 10 * time.Second

// standIdle measures both binaries once they have delivered the join, while nothing changes.
func standIdle(ctx context.Context, t *trial) error {
	j, err := t.createShop(ctx, 1000)
	if err != nil {
		return err
	}
	target, processes, err := t.startJob(ctx, j, ours.name)
	if err != nil {
		return err
	}
	if _, err := t.follow(ctx, j.progress(target), processes); err != nil {
		return err
	}
	if err := j.verify(ctx, target); err != nil {
		return err
	}
	var before [2]time.Duration
	for run := range 1 + t.Runs {
		for i, program := range []string{"producer", "consumer"} {
			if processes[i].Exited() {
				return processes[i].Failure()
			}
			used, err := newMeter(processes[i]).read()
			if err != nil {
				return err
			}
			if run > 0 {
				t.record(program, []figure{{"% of a core", 100 * float64(used-before[i]) / float64(idleTime)}})
			}
			before[i] = used
		}
		if run < t.Runs {
			err = cmp.Or(err, retry.Sleep(ctx, idleTime))
		}
	}
	return err
}
