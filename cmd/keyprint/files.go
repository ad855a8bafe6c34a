package main

import (
	"bufio"
	"encoding/json"
	"sync"

	"github.com/spf13/cobra"

	"keyprint/analysis/datasets"
	"keyprint/analysis/export"
	"keyprint/analysis/replay"
	"keyprint/shared/keystroke"
	"keyprint/shared/typeformer"
)

func (s *scoring) pipeline() (*replay.Pipeline, error) {
	model, policy, err := s.load()
	if err != nil {
		return nil, err
	}
	return replay.New(model, policy)
}

// readAhead reads while the model loads.
func readAhead(paths []string) func() (*datasets.Corpus, error) {
	read := sync.OnceValues(func() (*datasets.Corpus, error) { return readCorpus(paths...) })
	go func() { _, _ = read() }()
	return read
}

func replayCommand() *cobra.Command {
	var s scoring
	var bySession bool
	command := &cobra.Command{
		Use: "replay PATH...", Short: "Run files through the pipeline and print the alerts", Args: needPaths,
		Example: "  keyprint replay typing.csv\n  keyprint replay --sessions --sensitivity strict typing.csv",
		RunE: func(command *cobra.Command, paths []string) error {
			read := readAhead(paths)
			pipeline, err := s.pipeline()
			if err != nil {
				return err
			}
			corpus, err := read()
			if err != nil {
				return err
			}
			var lines []any
			for _, outcome := range pipeline.Corpus(corpus) {
				if bySession {
					lines = append(lines, outcome)
					continue
				}
				for _, alert := range outcome.Alerts {
					lines = append(lines, alert)
				}
			}
			return printLines(command, lines)
		},
	}
	s.flags(command.Flags())
	command.Flags().BoolVar(&bySession, "sessions", false, "print a line for each session in place of the alerts")
	return command
}

func printLines[T any](command *cobra.Command, lines []T) error {
	out := bufio.NewWriter(command.OutOrStdout())
	encoder := json.NewEncoder(out)
	for _, line := range lines {
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return out.Flush()
}

func embedCommand() *cobra.Command {
	var s scoring
	command := &cobra.Command{
		Use: "embed PATH...", Short: "Print each window's embedding", Args: needPaths, Example: "  keyprint embed typing.csv",
		RunE: func(command *cobra.Command, paths []string) error {
			read := readAhead(paths)
			model, err := typeformer.Load(s.model)
			if err != nil {
				return err
			}
			corpus, err := read()
			if err != nil {
				return err
			}
			return export.Embeddings(command.OutOrStdout(), corpus, model)
		},
	}
	s.modelFlag(command.Flags())
	return command
}

func featuresCommand() *cobra.Command {
	var alphabet keystroke.Alphabet
	command := &cobra.Command{
		Use: "features PATH...", Short: "Write TypeFormer's features as binary rows, for training", Args: needPaths,
		Example: "  keyprint features typing.csv > features.f32",
		RunE: func(command *cobra.Command, paths []string) error {
			if err := alphabet.Check(); err != nil {
				return err
			}
			corpus, err := readCorpus(paths...)
			if err != nil {
				return err
			}
			return export.Features(command.OutOrStdout(), corpus, alphabet)
		},
	}
	command.Flags().StringVar((*string)(&alphabet), "alphabet", string(keystroke.Classes), "classes or identities")
	return command
}
