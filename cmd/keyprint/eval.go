package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keyprint/analysis/calibrate"
	"keyprint/analysis/datasets"
	"keyprint/analysis/eval"
	"keyprint/shared/evidence"
	"keyprint/shared/typeformer"
)

type evaluation struct {
	scoring
	eval.Phrase
	protocol, typing string
	enrol            int
}

// enrolments are each protocol's usual and largest amounts.
var enrolments = map[string]struct{ usual, most int }{
	"paper": {5, 10}, "natural": {eval.EnrolKeys, eval.EnrolKeys}, "takeover": {eval.EnrolKeys, eval.EnrolKeys}, "killourhy": {eval.TrainRows, eval.TrainRows},
}

func evalCommand() *cobra.Command {
	var e evaluation
	var asJSON bool
	command := &cobra.Command{
		Use: "eval --protocol NAME PATH...", Short: "Measure error rates on a corpus", Args: needPaths,
		Example: "  keyprint eval --protocol takeover essays.tar.gz\n  keyprint eval --protocol killourhy --enrol 10 DSL-StrongPasswordData.csv",
		RunE: func(command *cobra.Command, paths []string) error {
			report, err := e.run(paths)
			if err != nil {
				return err
			}
			return show(command, asJSON, report)
		},
	}
	flags := command.Flags()
	e.flags(flags)
	flags.StringVar(&e.protocol, "protocol", "", "paper, natural, takeover or killourhy")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.IntVar(&e.enrol, "enrol", 0, "how much to enrol on (default 5 sessions for paper, 200 rows for killourhy, else 1000 keys)")
	flags.StringVar(&e.typing, "typing", "recorded", "takeover: "+strings.Join(slices.Sorted(maps.Keys(eval.Variations)), ", "))
	flags.StringVar((*string)(&e.Method), "method", "", "killourhy: raw, log, boxcox or multi-boxcox in place of the default")
	flags.BoolVar(&e.Background, "with-background", false, "killourhy: use half of the other subjects as background, not as impostors")
	flags.BoolVar(&e.Unpractised, "unpractised", false, "killourhy: enrol on the first training rows, not the last")
	return command
}

func (e *evaluation) run(paths []string) (*eval.Report, error) {
	amounts, known := enrolments[e.protocol]
	if !known {
		return nil, errors.New("--protocol must be paper, natural, takeover or killourhy")
	}
	if e.enrol = cmp.Or(e.enrol, amounts.usual); e.enrol < 1 || e.enrol > amounts.most {
		return nil, fmt.Errorf("--enrol must be from 1 to %d for this protocol", amounts.most)
	}
	if e.protocol == "killourhy" {
		if len(paths) > 1 {
			return nil, errors.New("killourhy takes one path")
		}
		table, err := datasets.ReadFixedText(paths[0], nil)
		if err != nil {
			return nil, err
		}
		e.Rows = e.enrol
		return eval.Killourhy(table, e.Phrase)
	}
	model, err := typeformer.Load(e.model)
	if err != nil {
		return nil, err
	}
	corpus, err := readCorpus(paths...)
	if err != nil {
		return nil, err
	}
	switch e.protocol {
	case "paper":
		return eval.Paper(corpus, model, e.enrol)
	case "natural":
		return eval.Natural(corpus, model, e.enrol)
	}
	pipeline, err := e.pipeline()
	if err != nil {
		return nil, err
	}
	return eval.Takeover(corpus, pipeline, e.enrol, e.typing)
}

func calibrateCommand() *cobra.Command {
	var s scoring
	var method string
	var percent float64
	command := &cobra.Command{
		Use: "calibrate PATH...", Short: "Fit a policy to recorded typing; each path is a corpus that must keep to the budget", Args: needPaths,
		Example: "  keyprint calibrate --model ours.onnx typing.csv > policy.json",
		RunE: func(command *cobra.Command, paths []string) error {
			model, err := typeformer.Load(s.model)
			if err != nil {
				return err
			}
			corpora := make([]*datasets.Corpus, len(paths))
			for i, path := range paths {
				if corpora[i], err = readCorpus(path); err != nil {
					return err
				}
			}
			file, err := calibrate.Fit(corpora, model, method, percent/100)
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(file)
		},
	}
	s.modelFlag(command.Flags())
	command.Flags().StringVar(&method, "method", evidence.Calibrated, "calibrated, distance or uncalibrated")
	command.Flags().Float64Var(&percent, "false-alarms", 1.5, "the `percent` of owners' 1,000-key sessions that may reach high")
	return command
}
