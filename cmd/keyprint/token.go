package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"keyprint/shared/auth"
)

// keys is the flags that say where the signing key is.
type keys struct{ data, tokenKey string }

func (k *keys) flags(flags *pflag.FlagSet) {
	flags.StringVar(&k.data, "data", "keyprint-data", "the `folder` of the signing key and the embedded file")
	flags.StringVar(&k.tokenKey, "token-key", "", "a `file` with the signing key, in place of the one in the data folder")
}

func (k *keys) authority() (*auth.Authority, error) {
	read, from := auth.ReadOrCreateKey, k.data
	if k.tokenKey != "" {
		read, from = auth.ReadKey, k.tokenKey
	}
	key, err := read(from)
	return auth.NewAuthority(key), err
}

func tokenCommand() *cobra.Command {
	var k keys
	var claims auth.Claims
	var lifetime time.Duration
	command := &cobra.Command{
		Use: "token", Short: "Print a token that the server with the same --data accepts", Args: cobra.NoArgs,
		Example: "  keyprint token --user u1 --session s1 --enrol\n  keyprint token --role analyst",
		RunE: func(command *cobra.Command, _ []string) error {
			typist := claims.Role == "" && claims.Subject != "" && claims.Session != ""
			if staff := claims.Role != "" && claims.Session == "" && !claims.Enrol; !typist && !staff {
				return errors.New("give --user and --session, or else --role")
			}
			if lifetime <= 0 {
				return errors.New("--lifetime must be positive")
			}
			authority, err := k.authority()
			if err != nil {
				return err
			}
			token, err := authority.Sign(claims, time.Now(), lifetime)
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), token)
			}
			return err
		},
	}
	flags := command.Flags()
	k.flags(flags)
	flags.StringVar(&claims.Subject, "user", "", "the account that is typed in")
	flags.StringVar(&claims.Session, "session", "", "the session's id")
	flags.BoolVar(&claims.Enrol, "enrol", false, "vouch that the owner has just authenticated")
	flags.StringVar((*string)(&claims.Role), "role", "", "analyst or admin")
	flags.DurationVar(&lifetime, "lifetime", time.Hour, "how long the token is valid")
	return command
}
