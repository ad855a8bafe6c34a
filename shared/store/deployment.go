package store

import (
	"cmp"
	"crypto/rand"
	"fmt"

	"keyprint/schemas"
)

// NewDeployment fixes a partition count, the wanted one unless that is zero, and a fresh salt.
func NewDeployment(wanted, usual int) *schemas.Deployment {
	return &schemas.Deployment{Version: schemas.Version, Partitions: uint32(cmp.Or(wanted, usual)), Salt: []byte(rand.Text())}
}

// CheckDeployment refuses a deployment of another version, or of other partitions than wanted.
func CheckDeployment(deployment *schemas.Deployment, wanted int) error {
	if deployment.Version != schemas.Version {
		return fmt.Errorf("the deployment has version %d; this program reads %d", deployment.Version, schemas.Version)
	}
	if wanted != 0 && wanted != int(deployment.Partitions) {
		return fmt.Errorf("--partitions is %d, but the deployment is pinned to %d", wanted, deployment.Partitions)
	}
	return nil
}
