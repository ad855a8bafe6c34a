// Keyprint tells a security team, while someone types, that they are no longer the account's owner.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"keyprint/analysis/datasets"
	"keyprint/shared/evidence"
	"keyprint/shared/store"
	"keyprint/shared/typeformer"
)

func main() {
	// Heaps here are small and short-lived records many, so memory is cheaper than collections.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	if err := newRoot().Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "keyprint:", strings.ReplaceAll(err.Error(), "\n", "; "))
		os.Exit(1)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "keyprint",
		Short: "Continuous authentication from the rhythm of typing",
		Long: "Continuous authentication from the rhythm of typing.\n\n" +
			"Every flag has a variable: --key-identities is KEYPRINT_KEY_IDENTITIES. The flag wins.",
		SilenceUsage: true, SilenceErrors: true, DisableSuggestions: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error { return readEnvironment(command.Flags()) },
	}
	root.AddCommand(
		serveCommand("serve", "Run every stage in one process", ingestStage, store.Windower, store.Scorer, store.Decider),
		serveCommand(ingestStage, "Run the HTTP API alone", ingestStage),
		serveCommand(store.Windower, "Run the stage that cuts windows", store.Windower),
		serveCommand(store.Scorer, "Run the stage that embeds and scores windows", store.Scorer),
		serveCommand(store.Decider, "Run the stage that raises alerts", store.Decider),
		tokenCommand(), replayCommand(), embedCommand(), featuresCommand(), evalCommand(), calibrateCommand(),
		ellipsoidCommand(), studyCommand(), benchCommand(),
	)
	return root
}

func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "KEYPRINT_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed {
			if invalid := flags.Set(flag.Name, value); invalid != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, invalid))
			}
		}
	})
	return err
}

// scoring is the flags that choose a model and a policy.
type scoring struct{ model, policy, sensitivity string }

func (s *scoring) modelFlag(flags *pflag.FlagSet) {
	flags.StringVar(&s.model, "model", "", "an ONNX `file` to use in place of the built-in model")
}

func (s *scoring) flags(flags *pflag.FlagSet) {
	s.modelFlag(flags)
	flags.StringVar(&s.policy, "policy", "", "calibrated (the default), distance, uncalibrated, or a file from keyprint calibrate")
	flags.StringVar(&s.sensitivity, "sensitivity", evidence.Balanced, "relaxed, balanced or strict")
}

func (s *scoring) load() (*typeformer.Model, *evidence.Policy, error) {
	model, err := typeformer.Load(s.model)
	if err != nil {
		return nil, nil, err
	}
	policy, err := evidence.Load(s.policy, s.sensitivity, model.ID)
	return model, policy, err
}

func needPaths(_ *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New("name a file, a folder or an archive, or - for standard input")
	}
	return nil
}

func readCorpus(paths ...string) (*datasets.Corpus, error) {
	corpus, err := datasets.Read(paths...)
	if err == nil && corpus.Skipped > 0 {
		slog.Warn("some rows hold no usable key and were skipped", "rows", corpus.Skipped)
	}
	if err == nil && corpus.MostlyUnknown() {
		slog.Warn("most keys are unknown and will not be scored; key takes codes such as KeyA, or class names")
	}
	return corpus, err
}

// show prints a result as a table, or as JSON.
func show(command *cobra.Command, asJSON bool, result interface{ WriteTable(io.Writer) error }) error {
	if asJSON {
		return json.NewEncoder(command.OutOrStdout()).Encode(result)
	}
	return result.WriteTable(command.OutOrStdout())
}
