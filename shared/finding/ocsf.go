package finding

// Alert is an OCSF 1.8 Detection Finding: one event in a finding's life.
type Alert struct {
	ActivityID   Activity `json:"activity_id"`
	ActivityName string   `json:"activity_name"`
	CategoryUID  int      `json:"category_uid"`
	ClassUID     int      `json:"class_uid"`
	TypeUID      int      `json:"type_uid"`
	Time         int64    `json:"time"`
	Message      string   `json:"message"`
	IsAlert      bool     `json:"is_alert"`
	SeverityID   int      `json:"severity_id"`
	Severity     string   `json:"severity"`
	RiskLevelID  int      `json:"risk_level_id"`
	RiskLevel    string   `json:"risk_level"`
	RiskDetails  string   `json:"risk_details"`
	StatusID     int      `json:"status_id"`
	Status       string   `json:"status"`

	Metadata    Metadata     `json:"metadata"`
	FindingInfo Info         `json:"finding_info"`
	Evidences   []Evidence   `json:"evidences"`
	Observables []Observable `json:"observables"`
}

// Activity is what an alert does to its finding.
type Activity int

// The activities.
const (
	Create Activity = iota + 1
	Update
	Close
)

// Metadata identifies the alert. A repeated alert has the same UID.
type Metadata struct {
	UID      string  `json:"uid"`
	Sequence uint32  `json:"sequence"`
	Version  string  `json:"version"`
	Product  Product `json:"product"`
	// LogVersion is the version of schemas/alert.schema.json.
	LogVersion string `json:"log_version"`
	// CorrelationUID is the trace id of the request that led to the alert.
	CorrelationUID string   `json:"correlation_uid,omitempty"`
	Labels         []string `json:"labels,omitempty"`
}

// Product names Keyprint.
type Product struct {
	Name       string `json:"name"`
	VendorName string `json:"vendor_name"`
}

// Info identifies the finding.
type Info struct {
	UID          string   `json:"uid"`
	Title        string   `json:"title"`
	CreatedTime  int64    `json:"created_time"`
	ModifiedTime int64    `json:"modified_time"`
	Analytic     Analytic `json:"analytic"`
	SourceURL    string   `json:"src_url,omitempty"`
}

// Analytic names the method.
type Analytic struct {
	Name   string `json:"name"`
	TypeID int    `json:"type_id"`
	Type   string `json:"type"`
}

// Evidence says whose session it is and what was seen in it.
type Evidence struct {
	Actor     Actor    `json:"actor"`
	Source    Endpoint `json:"src_endpoint,omitzero"`
	Request   Request  `json:"http_request,omitzero"`
	VerdictID int      `json:"verdict_id,omitempty"`
	Data      Data     `json:"data"`
}

// Endpoint is where the typing came from.
type Endpoint struct {
	IP string `json:"ip"`
}

// Request names the browser.
type Request struct {
	UserAgent string `json:"user_agent"`
}

// Actor is the account, whoever is typing.
type Actor struct {
	User        Identifier `json:"user"`
	Session     Identifier `json:"session"`
	Application string     `json:"app_name,omitempty"`
}

// Identifier is an OCSF object of which only the id is known.
type Identifier struct {
	UID string `json:"uid"`
}

// Observable is a value for a SIEM to index.
type Observable struct {
	Name   string `json:"name"`
	TypeID int    `json:"type_id"`
	Value  string `json:"value"`
}

// Data is Keyprint's own part of an alert.
type Data struct {
	Kind         string        `json:"kind"`
	Device       string        `json:"device"`
	Model        string        `json:"model,omitempty"`
	Policy       string        `json:"policy,omitempty"`
	State        string        `json:"state"`
	Keys         uint64        `json:"keys"`
	Evidence     float32       `json:"evidence"`
	Reasons      []string      `json:"reasons"`
	History      []Change      `json:"history"`
	Observations []Observation `json:"observations"`
}

// Change is a state that the finding has had.
type Change struct {
	Time  int64  `json:"time"`
	Keys  uint64 `json:"keys"`
	State string `json:"state"`
}

// Observation is a window or a phrase that was compared.
type Observation struct {
	Time     int64   `json:"time"`
	Keys     uint64  `json:"keys"`
	Phrase   string  `json:"phrase,omitempty"`
	Distance float32 `json:"distance"`
	Evidence float32 `json:"evidence"`
	Model    string  `json:"model"`
	Policy   string  `json:"policy"`
}
