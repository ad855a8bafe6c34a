package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"keyprint/analysis/datasets"
	"keyprint/analysis/eval"
	"keyprint/analysis/report"
	"keyprint/cmd/keyprint/config"
	"keyprint/shared/typeformer"
)

type evaluation struct {
	*config.Settings
	eval.Phrase
	protocol, typing string
	enrol, people    int
	// pictured asks for all of a report's pictures, which may take a second protocol.
	pictured bool
}

// enrolments are each protocol's usual and largest amounts.
var enrolments = map[string]struct{ usual, most int }{
	"paper": {5, 10}, "natural": {eval.EnrolKeys, eval.EnrolKeys}, "takeover": {eval.EnrolKeys, eval.EnrolKeys}, "killourhy": {eval.TrainRows, eval.TrainRows},
}

func evalCommand() *cobra.Command {
	e := evaluation{Settings: config.Defaults()}
	var asJSON bool
	var page *string
	command := &cobra.Command{
		Use: "eval --protocol NAME PATH...", Short: "Measure error rates on a corpus", Args: needPaths,
		Example: "  keyprint eval --protocol takeover --html report.html essays.tar.gz\n  keyprint eval --protocol killourhy --enrol 10 DSL-StrongPasswordData.csv",
		RunE: func(command *cobra.Command, paths []string) error {
			e.pictured = *page != ""
			result, err := e.run(paths)
			if err == nil && e.pictured {
				err = writeFile(command, *page, func(out io.Writer) error { return report.Write(out, "Evaluation: the "+e.protocol+" protocol", result) })
			}
			if err != nil {
				return err
			}
			return show(command, asJSON, result)
		},
	}
	flags := takes(command, e.Scoring()).Flags()
	page = htmlFlag(command)
	flags.IntVar(&e.people, "people", 2000, "measure at most so many, taken evenly, each on their first 20,000 keys")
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
	model, err := typeformer.Load(e.Model)
	if err != nil {
		return nil, err
	}
	corpus, err := e.sample(paths)
	if err != nil {
		return nil, err
	}
	if e.protocol == "paper" {
		return eval.Paper(corpus, model, e.enrol)
	}
	results := map[string]*eval.Report{}
	if e.protocol == "natural" || e.pictured {
		if results["natural"], err = eval.Natural(corpus, model, e.enrol); err != nil || !e.pictured {
			return results["natural"], err
		}
	}
	pipeline, err := newPipeline(e.Settings)
	if err != nil {
		return nil, err
	}
	if results["takeover"], err = eval.Takeover(corpus, pipeline, e.enrol, e.typing); err != nil || !e.pictured {
		return results["takeover"], err
	}
	result := results[e.protocol]
	result.Curves, result.Embeddings, result.KeysUntilCaught = results["natural"].Curves, results["natural"].Embeddings, results["takeover"].KeysUntilCaught
	return result, nil
}

func (e *evaluation) sample(paths []string) (*datasets.Corpus, error) {
	const mostKeys = 20_000
	corpus, err := openCorpus(paths...)
	if err != nil {
		return nil, err
	}
	defer corpus.Close()
	if e.protocol == "paper" {
		return corpus.Sample(e.people, 0, mostKeys)
	}
	return corpus.Sample(e.people, eval.EnrolKeys+eval.SessionKeys, mostKeys)
}
