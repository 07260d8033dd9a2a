package capture

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"opbridge/producer/internal/source"
)

// ids is what expect shows for the snapshot of a table of n rows, without its markers.
func ids(n int) string {
	var rows []string
	for id := 1; id <= n; id++ {
		rows = append(rows, fmt.Sprint("r", id))
	}
	return strings.Join(rows, " ")
}

func TestParallelSnapshotSurvivesAnInterruptionAtAnyRow(t *testing.T) {
	rows := map[string]int{"a": 7, "b": 3, "c": 4}
	for table, count := range rows {
		for id := 1; id <= count; id++ {
			t.Run(fmt.Sprint(table, id), func(t *testing.T) {
				t.Parallel()
				f := newFixture(t, keyed("a"), keyed("empty"), keyless("b"), keyed("c"))
				f.rows, f.beforeRow, f.spec.SnapshotThreads = rows, failOnce(table, id, source.ErrConnection), 3
				f.runUntil(errEndOfLog)
				lastOfAll := 0
				for table, count := range rows {
					got := f.records(table)
					if strings.HasSuffix(got, ":last") {
						got, lastOfAll = got+"_in_data_collection", lastOfAll+1
					}
					first := map[bool]string{true: "r1:first", false: "r1:first_in_data_collection"}[table == "a"]
					if want := strings.Replace(ids(count), "r1", first, 1) + ":last_in_data_collection"; got != want {
						t.Errorf("table %s has\n%s\nwant\n%s", table, got, want)
					}
				}
				if lastOfAll != 1 {
					t.Errorf("%d rows are marked as the last of all", lastOfAll)
				}
			})
		}
	}
}

func TestChunksGrowOnlyWhereRowsAreSmall(t *testing.T) {
	for padding, want := range map[int][]int{0: {1024, 2524, 3100}, 9000: {1024, 2048, 3072, 3100}} {
		t.Run(fmt.Sprint(padding), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, keyed("a"))
			f.rows["a"], f.padding, f.spec.ChunkSize = 3100, padding, 1500
			var last int
			var ends []int
			f.beforeRow = func(_ string, id int) error { last = id; return nil }
			f.afterChunk = func(string) { ends = append(ends, last) }
			f.runUntil(errEndOfLog)
			if !slices.Equal(ends, want) {
				t.Errorf("the chunks end at %v, want %v", ends, want)
			}
			f.expect("a", strings.Replace(ids(3100), "r1", "r1:first", 1)+":last")
		})
	}
}

// Each query waits for the two others, so the snapshot ends only if all three run at once.
func TestChunksAreReadAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, keyed("a"), keyed("b"))
	var begun sync.WaitGroup
	begun.Add(3)
	f.rows, f.spec.SnapshotThreads = map[string]int{"a": 4, "b": 1}, 3
	f.beforeRow = func(_ string, id int) error {
		if id%2 == 1 {
			begun.Done()
			begun.Wait()
		}
		return nil
	}
	f.runUntil(errEndOfLog)
	f.expect("a", "r1:first r2 r3 r4:last")
	f.expect("b", "r1:last_in_data_collection")
}

// The first table waits for the second's query to end, as behind DDL that wants both.
func TestQueryStalledBehindAnotherGivesUpItsLock(t *testing.T) {
	t.Parallel()
	const rows = 3000
	f := newFixture(t, keyed("a"), keyless("b"))
	f.rows, f.spec.SnapshotThreads, f.runner.longestStall = map[string]int{"a": 1, "b": rows}, 256, time.Millisecond
	unlocked := make(chan struct{})
	var queries atomic.Int32
	f.beforeRow = func(table string, _ int) error {
		if table == "a" {
			<-unlocked
		}
		return nil
	}
	// A batch is then a few hundred rows, and the chunk has room for one.
	f.padding = 400
	f.afterChunk = func(table string) {
		if table == "b" && queries.Add(1) == 1 {
			close(unlocked)
		}
	}
	f.runUntil(errEndOfLog)
	f.expect("b", strings.Replace(ids(rows), "r1", "r1:first_in_data_collection", 1)+":last")
	if queries.Load() != 2 {
		t.Errorf("the second table was read %d times, want 2", queries.Load())
	}
}

// A release that read tables one after another stored this, five rows into a table.
func TestSnapshotOfAnEarlierReleaseResumes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, keyed("a"))
	f.rows["a"], f.spec.SnapshotThreads = 9, 3
	f.produce(
		&kgo.Record{Topic: string(f.runner.stateTopic), Key: []byte("capture"), Value: []byte(`{"version":1,"value":{"seq":"5","selection":"e3b0c44298fc1c14"}}`)},
		&kgo.Record{Topic: string(f.runner.stateTopic), Key: []byte("table/db/a"),
			Value: []byte(`{"version":1,"value":{"namespace":"db","table":"a","snapshot":"running","cursor":5,"rows":5,"topicId":"","partitions":0}}`)},
	)
	f.runUntil(errEndOfLog)
	f.expect("a", "r6 r7 r8 r9:last")
}
