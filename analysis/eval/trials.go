package eval

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"keyprint/analysis/datasets"
)

// The takeover protocol's sizes, in keys.
const (
	EnrolKeys   = 1000
	SessionKeys = 1000
	// LeadKeys are the owner's, before the intruder's.
	LeadKeys = 200
)

// Intruders take over each person in turn.
const Intruders = 5

const eligible = "people with 2,000 keys"

// Eligible returns, as one session each, the people who have typed enough, in order of id.
func Eligible(corpus *datasets.Corpus) []*datasets.Session {
	return Having(corpus, EnrolKeys+SessionKeys)
}

// Having is Eligible for another number of keys.
func Having(corpus *datasets.Corpus, leastKeys int) (people []*datasets.Session) {
	for _, person := range corpus.People() {
		if keys := person.Keys(); len(keys) >= leastKeys {
			people = append(people, &datasets.Session{User: person.User, Keys: keys})
		}
	}
	// Shorter first, so that numbers are in their order.
	slices.SortFunc(people, func(a, b *datasets.Session) int {
		return cmp.Or(cmp.Compare(len(a.User), len(b.User)), cmp.Compare(a.User, b.User))
	})
	return people
}

// Trials are the sessions that one person's profile is tried with, each on a fresh copy of it.
type Trials struct {
	Enrolment          []datasets.Key
	Genuine, Takeovers [][]datasets.Key
}

// TrialsOf cuts the trials of one of the eligible people.
func TrialsOf(people []*datasets.Session, owner int) (trials Trials) {
	vouch := func(keys []datasets.Key, vouched bool) []datasets.Key {
		keys = slices.Clone(keys)
		for i := range keys {
			keys[i].Vouched = vouched
		}
		return keys
	}
	own := people[owner].Keys
	trials.Enrolment = vouch(own[:EnrolKeys], true)
	for from := EnrolKeys; from+SessionKeys <= len(own); from += SessionKeys {
		trials.Genuine = append(trials.Genuine, vouch(own[from:][:SessionKeys], false))
	}
	for next := 1; next <= min(Intruders, len(people)-1); next++ {
		intruder := people[(owner+next)%len(people)].Keys
		trials.Takeovers = append(trials.Takeovers, vouch(datasets.Join(own[EnrolKeys:][:LeadKeys], intruder[EnrolKeys:][:SessionKeys]), false))
	}
	return trials
}

// Variation changes recorded keys in place, as another setting would.
type Variation struct {
	// AtEnrolment says that the setting is the same then.
	AtEnrolment bool
	Apply       func([]datasets.Key)
}

// Variations are the settings that the takeover protocol can be run in.
var Variations = map[string]Variation{
	"recorded":  {false, func([]datasets.Key) {}},
	"forms":     {true, cutIntoBursts},
	"slower":    {false, retime(func(ms float64) float64 { return ms * 1.15 })},
	"clock-8":   {false, onClock(8)},
	"clock-16":  {false, onClock(16)},
	"clock-100": {false, onClock(100)},
}

func retime(change func(ms float64) float64) func([]datasets.Key) {
	return func(keys []datasets.Key) {
		for i := range keys {
			keys[i].Press, keys[i].Release = change(keys[i].Press), change(keys[i].Release)
		}
	}
}

func onClock(tickMS float64) func([]datasets.Key) {
	return retime(func(ms float64) float64 { return math.Floor(ms/tickMS) * tickMS })
}

// cutIntoBursts stops for 2 to 20 seconds after every 5 to 40 keys, and loads a page at every third stop.
func cutIntoBursts(keys []datasets.Key) {
	random, delay := rand.New(rand.NewPCG(math.Float64bits(keys[0].Release), 0)), 0.0
	for i, left := 0, 0; i < len(keys); i, left = i+1, left-1 {
		if left == 0 {
			left, delay, keys[i].NewPage = 5+random.IntN(36), delay+float64(2000+random.IntN(18_000)), random.IntN(3) == 0
		}
		keys[i].Press, keys[i].Release = keys[i].Press+delay, keys[i].Release+delay
	}
}
