package nccl

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Settings holds the variables that decide how many channels and CTAs carry a transfer.
type Settings struct {
	// Asked holds those that Load has set, and Given those that the user had.
	Asked, Given map[string]string
}

// Up to 2.28 a peer gets 2 channels, and NCCL counts on 14 GB/s from each, which fills no 400 Gbit/s rail. A channel
// needs a CTA. As many as 32 can hang (NCCL issue 1915).
const channels = "8"

// wishes lists the variables to set to that number, each with those by which a user has decided otherwise.
var wishes = map[string][]string{
	"NCCL_NCHANNELS_PER_NET_PEER": {"NCCL_NCHANNELS_PER_NET_PEER"},
	// The minimum would override a limit on channels, and 2.17 refuses to start with it above the limit on CTAs.
	"NCCL_MIN_CTAS": {"NCCL_MIN_CTAS", "NCCL_MAX_CTAS", "NCCL_MAX_NCHANNELS", "NCCL_MAX_NRINGS"},
}

// configure sets the environment, which NCCL reads once.
func configure(confFiles []string) (Settings, error) {
	errs := []error{
		// Otherwise NCCL would carry the data over NVLink, between nodes that share a domain.
		os.Setenv("NCCL_MNNVL_ENABLE", "0"),
		// This would override the communicators' mode, and nothing can end a blocking call.
		os.Setenv("NCCL_COMM_BLOCKING", "0"),
		// This would make all the communicators meet at one address.
		os.Unsetenv("NCCL_COMM_ID"),
	}
	ofUser := userSettings(confFiles)
	s := Settings{Asked: map[string]string{}, Given: map[string]string{}}
	for wish, deciding := range wishes {
		decided := false
		for _, name := range deciding {
			if ofUser[name] != "" {
				s.Given[name] = ofUser[name]
				decided = true
			}
		}
		if !decided {
			s.Asked[wish] = channels
			errs = append(errs, os.Setenv(wish, channels))
		}
	}
	return s, errors.Join(errs...)
}

// confFiles lists the files that NCCL takes variables from, the one that prevails first.
func confFiles() []string {
	return []string{cmp.Or(os.Getenv("NCCL_CONF_FILE"), filepath.Join(os.Getenv("HOME"), ".nccl.conf")), "/etc/nccl.conf"}
}

// userSettings returns the variables as NCCL would see them. The files must be read here, since a variable that gpubw
// sets would override theirs.
func userSettings(confFiles []string) map[string]string {
	lines := os.Environ()
	for _, path := range confFiles {
		text, _ := os.ReadFile(path) // NCCL too does without a file that it cannot read
		lines = append(lines, strings.Split(string(text), "\n")...)
	}
	settings := map[string]string{}
	for _, line := range slices.Backward(lines) {
		name, value, isSetting := strings.Cut(line, "=")
		if isSetting {
			settings[name] = strings.TrimSpace(value)
		}
	}
	return settings
}
