// Package finding writes the alerts of an episode of risk: OCSF Detection Findings that open,
// update and close.
package finding

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"keyprint/schemas"
	"keyprint/shared/bus"
	"keyprint/shared/explain"
)

// Numbers that OCSF assigns.
const (
	findingsCategory   = 2
	detectionClass     = 2004
	behavioralAnalytic = 2
	userUIDObservable  = 31
	otherObservable    = 99
)

var (
	activities = map[Activity]struct {
		name, status string
		statusID     int
	}{Create: {"Create", "New", 1}, Update: {"Update", "In Progress", 2}, Close: {"Close", "Resolved", 4}}

	// OCSF counts severities and risk levels from different starts.
	levels = map[schemas.Risk]struct {
		severity, risk     string
		severityID, riskID int
	}{
		schemas.Risk_UNKNOWN: {"Informational", "Info", 1, 0},
		schemas.Risk_LOW:     {"Low", "Low", 2, 1},
		schemas.Risk_MEDIUM:  {"Medium", "Medium", 3, 2},
		schemas.Risk_HIGH:    {"High", "High", 4, 3},
	}
)

// Report records the session's new risk in its finding, opening one if there is none, and returns
// the alert. A risk below medium closes the finding, for the cause given.
func Report(user string, session *schemas.Session, cause string, nowMS int64) *Alert {
	activity := Update
	if session.Finding == nil {
		// No time goes into the uid, so that a replay gives the one that the live finding had.
		digest := sha256.Sum256(fmt.Appendf(nil, "%q %q %d %d", user, session.Id, session.Keys, session.Compared))
		activity, session.Finding = Create, &schemas.Finding{Uid: hex.EncodeToString(digest[:16]), OpenedAtMs: nowMS}
	}
	finding := session.Finding
	finding.Alerts++
	finding.History = append(finding.History, &schemas.Finding_Change{TimeMs: nowMS, Keys: session.Keys, Risk: session.Risk})
	message, reasons := "Someone other than the owner may be typing in this session", explain.Observations(session.Observations)
	if session.Risk < schemas.Risk_MEDIUM {
		activity, message, reasons, session.Finding = Close, "Closed: "+cause, []string{cause}, nil
	}
	level := levels[session.Risk]
	return &Alert{
		ActivityID: activity, ActivityName: activities[activity].name,
		StatusID: activities[activity].statusID, Status: activities[activity].status,
		CategoryUID: findingsCategory, ClassUID: detectionClass, TypeUID: 100*detectionClass + int(activity),
		Time: nowMS, Message: message, IsAlert: session.Risk == schemas.Risk_HIGH,
		SeverityID: level.severityID, Severity: level.severity, RiskLevelID: level.riskID, RiskLevel: level.risk,
		RiskDetails: strings.Join(reasons, "; "),
		Metadata: Metadata{
			UID: fmt.Sprint(finding.Uid, "-", finding.Alerts), Sequence: finding.Alerts, Version: "1.8.0",
			Product: Product{Name: "Keyprint", VendorName: "Keyprint"}, LogVersion: strconv.Itoa(schemas.Version),
		},
		FindingInfo: Info{
			UID: finding.Uid, Title: "Typing unlike the account owner's", CreatedTime: finding.OpenedAtMs, ModifiedTime: nowMS,
			Analytic: Analytic{Name: "Keystroke dynamics", TypeID: behavioralAnalytic, Type: "Behavioral"},
		},
		Evidences: []Evidence{{Actor{Identifier{user}, Identifier{session.Id}}, data(session, finding, reasons)}},
		Observables: []Observable{
			{Name: "evidences[0].actor.user.uid", TypeID: userUIDObservable, Value: user},
			{Name: "evidences[0].actor.session.uid", TypeID: otherObservable, Value: session.Id},
		},
	}
}

func data(session *schemas.Session, finding *schemas.Finding, reasons []string) Data {
	made := Data{State: session.Risk.Name(), Keys: session.Keys, Evidence: session.Evidence, Reasons: reasons, Observations: []Observation{}}
	for _, change := range finding.History {
		made.History = append(made.History, Change{change.TimeMs, change.Keys, change.Risk.Name()})
	}
	for _, each := range session.Observations {
		score := each.Score
		made.Observations = append(made.Observations,
			Observation{each.TimeMs, each.Keys, score.Verdict.GetPhrase(), score.Distance, score.Evidence, score.Model, score.Policy})
	}
	return made
}

// JSON is the alert on one line.
func (a *Alert) JSON() []byte {
	encoded, err := json.Marshal(a)
	if err != nil {
		panic(err) // The decider takes only finite scores.
	}
	return encoded
}

// Record is the alert as a CloudEvent in Kafka's binary mode.
func (a *Alert) Record() bus.Record {
	return bus.Record{Key: []byte(a.Evidences[0].Actor.User.UID), Value: a.JSON(), Headers: map[string]string{
		"content-type": "application/json", "ce_specversion": "1.0", "ce_source": "keyprint", "ce_id": a.Metadata.UID,
		"ce_type": "keyprint.finding." + strings.ToLower(a.ActivityName), "ce_subject": a.FindingInfo.UID,
		"ce_time": time.UnixMilli(a.Time).UTC().Format(time.RFC3339Nano),
	}}
}
