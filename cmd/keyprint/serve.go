package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"keyprint/analysis/demo"
	"keyprint/services/decider"
	"keyprint/services/feed"
	"keyprint/services/ingest"
	"keyprint/services/scorer"
	"keyprint/services/windower"
	"keyprint/shared/auth"
	"keyprint/shared/backend"
	"keyprint/shared/backend/distributed"
	"keyprint/shared/bus"
	"keyprint/shared/keystroke"
	"keyprint/shared/store"
)

const (
	ingestStage     = "ingest"
	defaultListen   = "127.0.0.1:8080"
	shutdownTimeout = 10 * time.Second
)

type server struct {
	scoring
	keys
	distributed.Settings
	stages              []string
	listen              string
	demo, keyIdentities bool
	// described is logged once nothing can refuse the start.
	described []any
}

func serveCommand(name, summary string, stages ...string) *cobra.Command {
	s := &server{stages: stages}
	command := &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs,
		Example: "  keyprint " + name + " --kafka localhost:9092 --redis redis://localhost:6379",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			context.AfterFunc(ctx, stop) // A second signal ends the process at once.
			if err := s.run(ctx, command.OutOrStdout()); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
				return err
			}
			return nil
		},
	}
	flags := command.Flags()
	s.scoring.flags(flags)
	s.keys.flags(flags)
	if slices.Contains(stages, ingestStage) {
		flags.StringVar(&s.listen, "listen", defaultListen, "the `address` of the HTTP API")
	} else {
		flags.StringVar(&s.listen, "listen", "", "an `address` for /healthz and /readyz")
	}
	flags.StringSliceVar(&s.Brokers, "kafka", nil, "Kafka's brokers, as `HOST:PORT`")
	flags.StringVar(&s.RedisURL, "redis", "", "Redis, as a `URL`")
	flags.IntVar(&s.Partitions, "partitions", 0, "each topic's partitions, fixed at the first start (default 6 on Kafka, 4 embedded)")
	flags.BoolVar(&s.keyIdentities, "key-identities", false, "keep which key was pressed, and so the text itself, for a model that needs it")
	if s.whole() {
		flags.BoolVar(&s.demo, "demo", false, "let simulated typists use the server; one is taken over")
		command.Example = "  keyprint serve --demo\n" + command.Example
	}
	return command
}

func (s *server) whole() bool { return len(s.stages) > 1 }

func (s *server) check() error {
	switch {
	case s.RedisURL == "" && !s.whole():
		return errors.New("a stage by itself needs --kafka and --redis; without them, use keyprint serve")
	case s.listen == "" && slices.Contains(s.stages, ingestStage):
		return errors.New("--listen is empty")
	}
	return nil
}

type runner func(context.Context, bus.Bus, store.Store) error

// runners makes the stages that read a topic.
func (s *server) runners() (chosen []runner, err error) {
	all := map[string]runner{store.Windower: windower.Stage.Run, store.Decider: decider.Stage.Run}
	if slices.Contains(s.stages, store.Scorer) {
		model, policy, err := s.load()
		if err != nil {
			return nil, err
		}
		if model.Alphabet == keystroke.Identities && !s.keyIdentities {
			return nil, errors.New("the model reads key identities, which are the text itself; allow that with --key-identities, at ingest too")
		}
		stage, err := scorer.New(model, policy)
		if err != nil {
			return nil, err
		}
		all[store.Scorer] = stage.Run
		s.described = []any{"model", model.ID, "policy", policy.ID, "kernels", model.Kernels.Name}
	}
	for _, name := range s.stages {
		if all[name] != nil {
			chosen = append(chosen, all[name])
		}
	}
	return chosen, nil
}

func (s *server) run(ctx context.Context, alerts io.Writer) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	runners, err := s.runners()
	if err != nil {
		return err
	}
	var authority *auth.Authority
	if slices.Contains(s.stages, ingestStage) {
		if authority, err = s.authority(); err != nil {
			return err
		}
	}
	var listener net.Listener
	if s.listen != "" {
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.listen); err != nil {
			return err
		}
		defer listener.Close()
	}
	opened, err := backend.Open(ctx, s.data, s.Settings)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, opened.Close()) }()

	slog.Info("started", append([]any{"stages", s.stages, "partitions", opened.Partitions()}, s.described...)...)
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range runners {
		group.Go(func() error { return run(ctx, opened, opened) })
	}
	var routes http.Handler = ingest.Health(opened)
	if authority != nil {
		api := ingest.New(opened, opened, authority, map[bool]keystroke.Alphabet{false: keystroke.Classes, true: keystroke.Identities}[s.keyIdentities])
		routes = api.Handler()
		group.Go(func() error { api.Tick(ctx); return nil })
	}
	if listener != nil {
		slog.Info("listening", "url", "http://"+listener.Addr().String())
		group.Go(func() error { return serveHTTP(ctx, listener, routes) })
	}
	if s.whole() {
		group.Go(func() error { return feed.Run(ctx, opened, alerts) })
	}
	if s.demo {
		group.Go(func() error { return demo.Run(ctx, "http://"+listener.Addr().String(), authority) })
	}
	return group.Wait()
}

func serveHTTP(ctx context.Context, listener net.Listener, routes http.Handler) error {
	web := &http.Server{Handler: routes, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
		defer cancel()
		return web.Shutdown(ctx)
	}
}
