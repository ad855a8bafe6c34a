package auth

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"keyprint/schemas"
)

// Audience is what a token's aud must include.
const Audience = "keyprint"

const (
	// vouchLimit is how old an authentication may be and still vouch for the typist.
	vouchLimit = 30 * time.Minute
	// clockSkew is how far the host application's clock may be ahead.
	clockSkew = 30 * time.Second
	// A page sends one token with many batches, and its signature need be checked only once.
	rememberedTokens = 1 << 15
)

// Role is what a token's bearer may do. A typist has none.
type Role string

// The roles.
const (
	Analyst Role = "analyst"
	Admin   Role = "admin"
)

// Claims are a token's contents. Times are Unix seconds, and may be fractional.
type Claims struct {
	jwt.RegisteredClaims
	// Issued shadows the library's iat, which it would round to seconds.
	Issued   float64 `json:"iat"`
	Session  string  `json:"sid,omitempty"`
	Enrol    bool    `json:"enrol,omitempty"`
	AuthTime float64 `json:"auth_time,omitempty"`
	Role     Role    `json:"role,omitempty"`
}

// Typist makes the claims of a user's session, for Sign to complete.
func Typist(user, session string, enrol bool) Claims {
	return Claims{RegisteredClaims: jwt.RegisteredClaims{Subject: user}, Session: session, Enrol: enrol}
}

// Validate adds to the library's checks.
func (c *Claims) Validate() error {
	switch {
	case c.Issued <= 0:
		return errors.New("iat is missing")
	case c.Role == "":
		return cmp.Or(schemas.CheckName("sub", c.Subject), schemas.CheckName("sid", c.Session))
	case c.Role != Analyst && c.Role != Admin:
		return fmt.Errorf("role is %.40q; write %s or %s", string(c.Role), Analyst, Admin)
	}
	return nil
}

// Source is the circumstances of typing that arrives now under these claims.
func (c *Claims) Source(device schemas.Device, now time.Time) *schemas.Source {
	source := &schemas.Source{Session: c.Session, Device: device, IssuedAtMs: milliseconds(c.Issued)}
	// An authentication in the future would be newer than every finding, and clear each in turn.
	if age := now.UnixMilli() - milliseconds(c.AuthTime); c.Enrol && age >= 0 && age < vouchLimit.Milliseconds() {
		source.VouchedAtMs = milliseconds(c.AuthTime)
	}
	return source
}

func milliseconds(seconds float64) int64 { return int64(math.Round(max(0, min(seconds, 1e12)) * 1000)) }

// Authority signs and verifies with one key. It is safe for concurrent use.
type Authority struct {
	key      []byte
	verified *lru.Cache[string, *Claims]
}

// NewAuthority uses key for HS256.
func NewAuthority(key []byte) *Authority {
	verified, _ := lru.New[string, *Claims](rememberedTokens) // It fails only for a size below one.
	return &Authority{key, verified}
}

// Sign completes the claims as of now. With Enrol, the user has just authenticated.
func (a *Authority) Sign(claims Claims, now time.Time, lifetime time.Duration) (string, error) {
	claims.Audience, claims.ExpiresAt = jwt.ClaimStrings{Audience}, jwt.NewNumericDate(now.Add(lifetime))
	if claims.Issued = float64(now.UnixMilli()) / 1000; claims.Enrol {
		claims.AuthTime = claims.Issued
	}
	if err := claims.Validate(); err != nil {
		return "", err
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, &claims).SignedString(a.key)
}

// Verify returns the claims of a token that is valid now. The caller must not change them.
func (a *Authority) Verify(token string, now time.Time) (*Claims, error) {
	if claims, known := a.verified.Get(token); known && now.Before(claims.ExpiresAt.Time) {
		return claims, nil
	}
	claims := &Claims{}
	_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return a.key, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(Audience), jwt.WithExpirationRequired(),
		jwt.WithStrictDecoding(), jwt.WithTimeFunc(func() time.Time { return now }))
	if err != nil {
		return nil, err
	}
	// Erasure voids the tokens issued before it, which one from the future would escape.
	if milliseconds(claims.Issued) > now.Add(clockSkew).UnixMilli() {
		return nil, jwt.ErrTokenUsedBeforeIssued
	}
	a.verified.Add(token, claims)
	return claims, nil
}
