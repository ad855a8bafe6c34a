// Host is the least that a web application does to use Keyprint: it publishes a key, mints tokens
// for its pages, asks for the risk before a sensitive action, and steps up. docs/integration.md runs it.
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"html/template"
	"log"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
)

//go:embed page.html
var page string

type session struct {
	user string
	// id is for Keyprint. It shows in alerts, so it is not the cookie's secret.
	id            string
	authenticated time.Time
}

type application struct {
	keyprint, password, keyID string
	key                       *ecdsa.PrivateKey
	sessions                  sync.Map
}

func main() {
	listen := flag.String("listen", "127.0.0.1:3000", "the address to serve at")
	keyprint := flag.String("keyprint", "http://127.0.0.1:8080", "ingest's address")
	flag.Parse()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	app := &application{keyprint: *keyprint, password: rand.Text()[:10], keyID: rand.Text(), key: key}

	layout := template.Must(template.New("").Parse(page))
	http.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _ = layout.Execute(w, app.keyprint) })
	http.HandleFunc("GET /jwks.json", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), KeyID: app.keyID, Algorithm: "ES256"}}})
	})
	http.HandleFunc("POST /login", app.login)
	http.HandleFunc("POST /keyprint-token", app.signedIn(app.token))
	http.HandleFunc("POST /send", app.signedIn(app.send))
	log.Printf("open http://%s and sign in under any name, with the password %s", *listen, app.password)
	log.Fatal(http.ListenAndServe(*listen, http.NewCrossOriginProtection().Handler(http.DefaultServeMux)))
}

func (a *application) current(r *http.Request) (secret string, s session) {
	if cookie, err := r.Cookie("session"); err == nil {
		if found, known := a.sessions.Load(cookie.Value); known {
			return cookie.Value, found.(session)
		}
	}
	return "", session{}
}

func (a *application) signedIn(next func(http.ResponseWriter, *http.Request, session)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if _, s := a.current(r); s.user != "" {
			next(w, r, s)
		} else {
			http.Error(w, "Sign in first.", http.StatusUnauthorized)
		}
	}
}

// login is also the step-up, which keeps the session and renews its authentication. A real one
// uses a factor that an intruder lacks, such as a passkey.
func (a *application) login(w http.ResponseWriter, r *http.Request) {
	user := r.FormValue("user")
	if user == "" || subtle.ConstantTimeCompare([]byte(r.FormValue("password")), []byte(a.password)) == 0 {
		http.Error(w, "Wrong name or password.", http.StatusUnauthorized)
		return
	}
	secret, s := a.current(r)
	if s.user != user {
		secret, s = rand.Text(), session{user: user, id: rand.Text()}
	}
	s.authenticated = time.Now()
	a.sessions.Store(secret, s)
	http.SetCookie(w, &http.Cookie{Name: "session", Value: secret, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	fmt.Fprint(w, "Signed in.")
}

func (a *application) sign(claims jwt.MapClaims) string {
	claims["aud"], claims["iat"], claims["exp"] = "keyprint", time.Now().Unix(), time.Now().Add(10*time.Minute).Unix()
	token := jwt.NewWithClaims(jwt.SigningMethodES256, claims)
	token.Header["kid"] = a.keyID
	signed, _ := token.SignedString(a.key) // The key suits the method.
	return signed
}

// token always says when the user last authenticated. Keyprint lets that vouch for 30 minutes.
func (a *application) token(w http.ResponseWriter, _ *http.Request, s session) {
	fmt.Fprint(w, a.sign(jwt.MapClaims{
		"sub": s.user, "sid": s.id, "azp": "Example notes", "enrol": true, "auth_time": float64(s.authenticated.UnixMilli()) / 1000,
	}))
}

// send is the sensitive action. This one goes ahead when there is no answer; a payment should not.
func (a *application) send(w http.ResponseWriter, r *http.Request, s session) {
	risk := struct {
		State  string `json:"state"`
		StepUp bool   `json:"step_up"`
	}{State: "unknown"}
	request, _ := http.NewRequestWithContext(r.Context(), http.MethodGet, a.keyprint+"/v1/sessions/"+s.id+"?user="+url.QueryEscape(s.user), nil)
	request.Header.Set("Authorization", "Bearer "+a.sign(jwt.MapClaims{"role": "host"}))
	if response, err := (&http.Client{Timeout: 3 * time.Second}).Do(request); err == nil {
		defer response.Body.Close()
		_ = json.NewDecoder(response.Body).Decode(&risk) // A problem document has neither field.
	}
	if risk.StepUp {
		http.Error(w, "Please confirm that it is you.", http.StatusUnauthorized)
		return
	}
	fmt.Fprintf(w, "Sent. The session's risk is %s.", risk.State)
}
