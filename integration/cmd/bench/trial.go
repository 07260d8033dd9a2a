package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"opbridge/integration/internal/harness"
	"opbridge/integration/internal/proc"
	"opbridge/integration/internal/servers"
	"opbridge/internal/kafka"
	"opbridge/internal/retry"
)

const stopPatience = 30 * time.Second

// trial is all the runs of one scenario. What its methods create ends with it.
type trial struct {
	flags
	scenario string
	// name is unique, and begins the names of the trial's databases, jobs and topics.
	name  string
	names int
	dir   string

	addrs   map[servers.Kind]string
	started servers.Set
	cluster kafka.Cluster
	client  *kgo.Client

	entries  []*entry
	cleanups []func(context.Context) error
}

func runTrial(ctx context.Context, s scenario, running *stage, f flags) (_ []*entry, err error) {
	addrs, err := running.set(ctx, s.needs)
	if err != nil {
		return nil, err
	}
	dir, err := proc.TempDir("bench")
	if err != nil {
		return nil, err
	}
	defer dir.Remove()
	t := &trial{
		flags: f, scenario: s.name, name: fmt.Sprintf("bench%08x", rand.Uint32()), dir: dir.Path,
		addrs: addrs, started: running.servers, cluster: kafka.Cluster{Brokers: []string{addrs[servers.Kafka]}},
	}
	if t.client, err = t.cluster.Client(); err != nil {
		return nil, err
	}
	defer t.client.Close()
	t.cleanups = append(t.cleanups, t.deleteTopics)
	defer func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			err = errors.Join(err, cleanup(context.WithoutCancel(ctx)))
		}
	}()
	err = s.run(ctx, t)
	return t.entries, err
}

// newName names a run's job, topics, slot and target.
func (t *trial) newName() string {
	t.names++
	return fmt.Sprintf("%s_%d", t.name, t.names)
}

// record keeps the figures of a run that has been verified.
func (t *trial) record(program string, figures []figure) {
	index := slices.IndexFunc(t.entries, func(e *entry) bool { return e.Program == program })
	if index < 0 {
		index, t.entries = len(t.entries), append(t.entries, &entry{Program: program, Rows: t.Rows})
	}
	t.entries[index].Runs = append(t.entries[index].Runs, figures)
	line := fmt.Sprintf("%s, %s, run %d: verified", t.scenario, program, len(t.entries[index].Runs))
	for _, f := range figures {
		line += fmt.Sprintf("; %s %s", rounded(f.Value), f.Name)
	}
	fmt.Fprintln(os.Stderr, line)
}

func (t *trial) deleteTopics(ctx context.Context) error {
	topics, err := kafka.Describe(ctx, t.client)
	if err != nil {
		return err
	}
	var names []string
	for name := range topics {
		if strings.Contains(name, t.name) {
			names = append(names, name)
		}
	}
	_, err = kadm.NewClient(t.client).DeleteTopics(ctx, names...)
	return err
}

// database creates a database on a server.
func (t *trial) database(ctx context.Context, kind servers.Kind, name string) (*sql.DB, error) {
	admin, err := harness.Open(kind, t.addrs[kind], "")
	if err != nil {
		return nil, err
	}
	t.cleanups = append(t.cleanups, func(ctx context.Context) error {
		// Postgres refuses for as long as the slot's sender has not noticed that its reader is gone.
		ctx, cancel := context.WithTimeout(ctx, stopPatience)
		defer cancel()
		return errors.Join(retry.Do(ctx, slog.Default(), "drop a database", func(error) bool { return true }, func() error {
			_, err := admin.ExecContext(ctx, "DROP DATABASE IF EXISTS "+name)
			return err
		}), admin.Close())
	})
	if _, err := admin.ExecContext(ctx, "CREATE DATABASE "+name); err != nil {
		return nil, err
	}
	db, err := harness.Open(kind, t.addrs[kind], name)
	if err == nil {
		t.cleanups = append(t.cleanups, func(context.Context) error { return db.Close() })
	}
	return db, err
}

// write saves a file in the trial's directory.
func (t *trial) write(name, text string) (string, error) {
	path := filepath.Join(t.dir, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (t *trial) start(cmd *exec.Cmd) (*proc.Process, error) {
	process, err := proc.Start(cmd, filepath.Join(t.dir, t.newName()+".log"))
	if err == nil {
		t.cleanups = append(t.cleanups, func(context.Context) error {
			process.Kill()
			return nil
		})
	}
	return process, err
}

// startOurs runs one of the binaries.
func (t *trial) startOurs(binary string, files ...string) (*proc.Process, error) {
	path, err := harness.Build(binary)
	if err != nil {
		return nil, err
	}
	args := []string{"--brokers", t.addrs[servers.Kafka]}
	if binary == harness.ConsumerBinary {
		args = append(args, "--state-dir", filepath.Join(t.dir, t.newName()))
	}
	return t.start(exec.Command(path, append(args, files...)...))
}
