package join

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"opbridge/consumer/internal/deadletter"
	"opbridge/consumer/internal/group"
	"opbridge/consumer/sink"
	"opbridge/internal/kafka"
	"opbridge/internal/retry"
	"opbridge/internal/status"
	"opbridge/schema"
)

const (
	// stampInterval is how often the store notes that it is up to date.
	stampInterval = 10 * time.Minute
	pollInterval  = 500 * time.Millisecond
	// signalInterval is how long the end of the looked-up tables' loading may go unnoticed.
	signalInterval = 100 * time.Millisecond
	// finishedMark is the offset metadata of a partition whose bounded result is complete.
	finishedMark = "finished"
)

// engine computes the result for the partitions that this instance owns.
//
// It never reasons about how a change alters the result. It finds the units that
// a change may concern, computes each again from the store, and publishes what
// differs from the result topic. So the result is right whatever order the
// tables' records arrive in, and a repeated step publishes nothing.
type engine struct {
	*Join
	store     *store
	writer    writer
	evaluator *evaluator
	signals   []tableSignals
	tableOf   map[string]*table

	// current holds the partitions whose result agrees with the store, but for
	// staleUnits and changedKeys. It outlives a generation that ends at rest.
	current map[int32]bool

	generation *group.Generation
	owned      []int32
	progress   progress
	positions  map[string]map[int32]*position
	// applied gathers records of the table topics, and computed what follows from them.
	applied, computed *changes
	// pendingKeys holds the spaceKey entries of applied, and pending backs them.
	pendingKeys map[string][]byte
	pending     arena
	staleUnits  map[string]struct{}
	changedKeys map[string]struct{}

	unit       unitWork
	output     resultWork
	dispatched dispatched
	// scratch holds a key of the store, and value its value.
	scratch, value []byte

	// letters holds the rows that failed since the store last noted its work.
	letters     []deadletter.Letter
	letterBytes int
	// topicNames holds the names of the rows' sources by topicSum.
	topicNames map[uint32]string

	lag    *status.Lag
	caught catchingUp
}

// tableSignals are closed as a table's own stage gets on.
type tableSignals struct{ caughtUp, finished chan struct{} }

func (s tableSignals) loaded() bool {
	select {
	case <-s.caughtUp:
	case <-s.finished:
	default:
		return false
	}
	return true
}

func newEngine(j *Join, store *store) (*engine, error) {
	e := &engine{
		Join: j, store: store, writer: j.newWriter(j.result),
		evaluator: newEvaluator(j.query), tableOf: map[string]*table{}, current: map[int32]bool{},
		applied: &changes{Batch: store.NewBatch()}, computed: &changes{Batch: store.NewBatch()},
		pendingKeys: map[string][]byte{}, staleUnits: map[string]struct{}{}, changedKeys: map[string]struct{}{},
		unit: unitWork{places: map[string]int{}}, topicNames: map[uint32]string{},
	}
	e.dispatched.computed = &changes{Batch: store.NewBatch()}
	e.evaluator.yield, e.evaluator.fail, e.evaluator.hold = e.offer, e.putAside, e.hold
	for i, topic := range j.tables {
		e.tableOf[topic.Name] = j.query.tables[i]
		e.signals = append(e.signals, tableSignals{make(chan struct{}), make(chan struct{})})
	}
	var err error
	e.output.encoder, err = schema.NewEncoder(j.query.result, schema.EncoderOptions{TopicPrefix: j.name})
	return e, err
}

func (e *engine) close() { e.writer.Close() }

// work serves one generation of the join's group.
func (e *engine) work(ctx context.Context, generation *group.Generation) error {
	// The group only shares out the partitions; the store knows where to read.
	generation.Start(nil)
	e.generation, e.owned = generation, generation.Assigned[e.tables[0].Name]
	maps.DeleteFunc(e.current, func(partition int32, _ bool) bool { return !slices.Contains(e.owned, partition) })
	defer e.dropUnfinished()
	e.progress = progress{}
	e.lag = status.From(ctx).Stage(e.name)
	if len(e.owned) == 0 {
		return e.awaitEnd(ctx)
	}
	tail, err := e.takeOver(ctx)
	if err != nil {
		return err
	}
	defer tail.Close()
	for stamped := time.Now(); !e.tablesFinished(); {
		if time.Since(stamped) > stampInterval {
			stamped, err = time.Now(), e.catchUp(ctx, tail)
		} else {
			err = e.poll(ctx, tail)
		}
		if err == nil {
			err = e.reportProgress(ctx, tail)
		}
		if err != nil {
			return err
		}
	}
	if err := e.catchUp(ctx, tail); err != nil {
		return err
	}
	if err := generation.Commit(ctx, e.offsets(finishedMark)); err != nil {
		return err
	}
	return e.awaitEnd(ctx)
}

// takeOver makes all the owned partitions current.
func (e *engine) takeOver(ctx context.Context) (*kafka.Tail, error) {
	defer e.reportCatchUp(ctx)()
	// This waits for a transaction of the last owner, who can begin no other.
	if _, err := e.generation.Committed(ctx, e.name, e.tables[0]); err != nil {
		return nil, err
	}
	if err := e.loadPositions(); err != nil {
		return nil, err
	}
	// The tables are read after the result, so that they are at least as new as it is.
	if err := e.readResult(ctx); err != nil {
		return nil, err
	}
	tail, err := e.tail(e.tableTopics()...)
	if err != nil {
		return nil, err
	}
	if err := e.makeCurrent(ctx, tail); err != nil {
		tail.Close()
		return nil, err
	}
	e.log.Info("the join has caught up", "sink", e.target.Table.Name, "partitions", e.owned)
	return tail, nil
}

func (e *engine) makeCurrent(ctx context.Context, tail *kafka.Tail) error {
	if err := e.awaitLookedUp(ctx, tail); err != nil {
		return err
	}
	e.lag.Reach(time.Now())
	if err := e.measureBacklog(ctx); err != nil {
		return err
	}
	if err := e.catchUp(ctx, tail); err != nil {
		return err
	}
	for _, partition := range e.owned {
		if !e.current[partition] {
			if err := e.recomputePartition(ctx, partition); err != nil {
				return err
			}
			e.current[partition] = true
		}
	}
	return nil
}

// awaitLookedUp holds a new result back until the other tables are loaded, so
// that its rows are written once and whole. Meanwhile it fills the store.
func (e *engine) awaitLookedUp(ctx context.Context, tail *kafka.Tail) error {
	for _, at := range e.positions[e.result.Name] {
		if at.Next > 0 {
			return nil
		}
	}
	for _, signals := range e.signals[1:] {
		for !signals.loaded() {
			if err := tail.Poll(ctx, signalInterval, func(record *kgo.Record) error { return e.apply(ctx, record) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *engine) poll(ctx context.Context, tail *kafka.Tail) error {
	wait := retry.InStep(pollInterval)
	oldest := time.Now().Add(wait)
	err := tail.Poll(ctx, wait, func(record *kgo.Record) error {
		if record.Timestamp.Before(oldest) {
			oldest = record.Timestamp
		}
		return e.apply(ctx, record)
	})
	e.lag.Reach(oldest)
	if err != nil || e.applied.Empty() && len(e.letters) == 0 {
		return err
	}
	return e.settle(ctx)
}

func (e *engine) catchUp(ctx context.Context, tail *kafka.Tail) error {
	began := time.Now().Unix()
	err := e.generation.Request(ctx, "reading the join's tables", func() error {
		return tail.CatchUp(ctx, func(record *kgo.Record) error {
			e.caught.done.Add(1)
			return e.apply(ctx, record)
		})
	})
	if err != nil {
		return err
	}
	for _, partitions := range e.positions {
		for _, at := range partitions {
			at.Read = began
		}
	}
	if err := e.settle(ctx); err != nil {
		return err
	}
	return e.commit(e.computed, e.result.Name)
}

// dropUnfinished forgets the work that the end of a generation cut short.
func (e *engine) dropUnfinished() {
	if e.dispatched.abandon() || len(e.staleUnits) > 0 || len(e.changedKeys) > 0 || len(e.letters) > 0 || !e.computed.Empty() {
		clear(e.current)
	}
	e.letters, e.letterBytes = nil, 0
	e.applied.Reset()
	e.computed.Reset()
	e.output.batch.reset()
	e.forgetPending()
	clear(e.staleUnits)
	clear(e.changedKeys)
}

func (e *engine) tablesFinished() bool {
	for _, signals := range e.signals {
		select {
		case <-signals.finished:
		default:
			return false
		}
	}
	return true
}

// awaitEnd returns nil once every partition of a bounded join is finished, whoever owns it.
func (e *engine) awaitEnd(ctx context.Context) error {
	e.lag.Rest()
	for {
		if e.tablesFinished() {
			committed, err := e.generation.Committed(ctx, e.name, e.tables[0])
			finished := 0
			for _, offset := range committed[e.tables[0].Name] {
				if offset.Metadata == finishedMark {
					finished++
				}
			}
			if err != nil || finished == e.tables[0].Partitions {
				return err
			}
		}
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// offsets are committed with each transaction, which makes the group fence it, and show the lag.
func (e *engine) offsets(metadata string) []sink.Offset {
	first := e.tables[0]
	offsets := make([]sink.Offset, len(e.owned))
	for i, number := range e.owned {
		offsets[i] = sink.Offset{
			Partition: sink.Partition{Topic: first.Name, TopicID: first.ID, Number: number},
			Next:      e.positions[first.Name][number].Next, Metadata: metadata,
		}
	}
	return offsets
}
