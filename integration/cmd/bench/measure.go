package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"opbridge/integration/internal/proc"
	"opbridge/integration/internal/servers"
	"opbridge/internal/retry"
)

const (
	sampleInterval = 25 * time.Millisecond
	// settled is how long progress must rest at or above its goal to count as the end.
	settled = time.Second
	stalled = 5 * time.Minute
)

// progress is a count that rises to at least goal while some events are delivered.
type progress struct {
	events, goal int
	count        func(context.Context) (int64, error)
}

type sample struct {
	at   time.Time
	done int64
	// The CPU time so far of what is measured, of Kafka and of the other servers.
	cpu [3]time.Duration
}

// measure follows processes that have just been started to the end of their work, and stops them.
func (t *trial) measure(ctx context.Context, p progress, processes ...*proc.Process) ([]figure, error) {
	samples, err := t.follow(ctx, p, processes)
	if err != nil {
		return nil, err
	}
	last := samples[len(samples)-1]
	from := samples[slices.IndexFunc(samples, func(s sample) bool { return s.done >= last.done/5 })]
	if from == last {
		return nil, errors.New("the run was too short to time; raise --rows")
	}
	var peaks int64
	for _, process := range processes {
		peak, err := peakBytes(process)
		if err != nil {
			return nil, err
		}
		peaks += peak
		process.Kill()
	}
	events := float64(p.events) * float64(last.done-from.done) / float64(last.done)
	each := func(i int) float64 { return float64((last.cpu[i] - from.cpu[i]).Microseconds()) / events }
	return []figure{
		{rateFigure, events / last.at.Sub(from.at).Seconds()}, {cpuFigure, each(0)}, {memoryFigure, float64(peaks) / 1e6},
		{wholeFigure, last.at.Sub(samples[0].at).Seconds()}, {wholeCPUFigure, last.cpu[0].Seconds()},
		{"Kafka µs/event", each(1)}, {"databases µs/event", each(2)},
	}, nil
}

// follow returns the start, and the moments at which the count was seen to have risen.
func (t *trial) follow(ctx context.Context, p progress, processes []*proc.Process) ([]sample, error) {
	groups := [3][]*proc.Process{processes}
	for _, server := range t.started {
		if server.Kind == servers.Kafka {
			groups[1] = append(groups[1], server.Process())
		} else {
			groups[2] = append(groups[2], server.Process())
		}
	}
	meters := [3]meter{newMeter(groups[0]...), newMeter(groups[1]...), newMeter(groups[2]...)}
	samples := []sample{{at: time.Now()}}
	for {
		if i := slices.IndexFunc(processes, (*proc.Process).Exited); i >= 0 {
			return nil, processes[i].Failure()
		}
		done, err := p.count(ctx)
		switch last := samples[len(samples)-1]; {
		case err != nil:
		case done > last.done:
			next := sample{at: time.Now(), done: done}
			for i := 0; i < len(meters) && err == nil; i++ {
				next.cpu[i], err = meters[i].read()
			}
			samples = append(samples, next)
		case done >= int64(p.goal) && time.Since(last.at) > settled:
			return samples, nil
		case time.Since(last.at) > stalled:
			err = fmt.Errorf("stalled at %d of %d", last.done, p.goal)
			for _, process := range processes {
				err = errors.Join(err, errors.New(process.Tail(10)))
			}
		}
		if err := errors.Join(err, retry.Sleep(ctx, sampleInterval)); err != nil {
			return nil, err
		}
	}
}

// committed counts the offsets of a topic that a read_committed reader can
// reach. Unlike reading them, that takes no CPU from what is measured.
func (t *trial) committed(topic string) func(context.Context) (int64, error) {
	return func(ctx context.Context) (count int64, err error) {
		ends, err := kadm.NewClient(t.client).ListCommittedOffsets(ctx, topic)
		if kerr.IsRetriable(err) {
			return 0, nil // The topic is being created.
		}
		ends.Each(func(end kadm.ListedOffset) { count += max(end.Offset, 0) })
		return count, err
	}
}
