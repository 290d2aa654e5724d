package launcher

import (
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"gpubw/internal/hostlist"
)

const (
	secretVariable = "GPUBW_JOB_SECRET"
	// PortVariable overrides defaultPort.
	PortVariable = "GPUBW_JOB_PORT"
	// NewSecret is the shell's way to give a launcher's processes a secret.
	NewSecret = secretVariable + "=$(openssl rand -hex 16)"

	// defaultPort is clear of torchrun's 29400 and 29500, and under the ports that Linux gives to outgoing connections.
	defaultPort       = 29743
	leastSecretLength = 16
	mostRanks         = 1 << 20
)

// A Meeting says how the processes of a job without MPI find each other.
type Meeting struct {
	// Host and Port are where rank 0 listens.
	Host string
	Port int
	// Secret is known to the job's processes alone. Job tells apart the jobs that share one.
	Secret, Job string
	// Nodes lists the job's nodes, and Node is this process's, if the launcher names them.
	Nodes []string
	Node  string
}

// detectWithSecret returns the launcher of a process that has a secret, given what detectMPI has found.
func detectWithSecret(env environment, outer Launcher) (Launcher, error) {
	if utf8.RuneCountInString(env.get(secretVariable)) < leastSecretLength {
		return Launcher{}, fmt.Errorf("%s has fewer than %d characters: give all ranks the same random one, as from %s",
			secretVariable, leastSecretLength, NewSecret)
	}
	switch {
	case env.has("TORCHELASTIC_RUN_ID"):
		// Any other launcher has started torchrun, and not this process.
		return meetAtMaster(env)
	case outer.MayHaveOthers() && len(outer.Families) > 0:
		return outer, nil
	case outer.MayHaveOthers():
		return meetInStep(env, outer)
	case env.has("RANK"), env.has("WORLD_SIZE"):
		return meetAtMaster(env)
	}
	return outer, nil
}

// meetAtMaster reads the variables of torchrun, which Kubeflow and others set too.
func meetAtMaster(env environment) (Launcher, error) {
	size, err := env.number("WORLD_SIZE", 1, mostRanks)
	if err != nil {
		return Launcher{}, err
	}
	rank, err := env.number("RANK", 0, size-1)
	if err != nil {
		return Launcher{}, err
	}
	l := Launcher{Name: "the launcher", Size: size, Rank: rank}
	if size == 1 {
		return l, nil
	}
	host, err := env.master()
	if err != nil {
		return Launcher{}, err
	}
	l.Meeting, err = env.meeting(host, env.get("MASTER_PORT"))
	return l, err
}

// meetInStep reads the variables of srun.
func meetInStep(env environment, l Launcher) (Launcher, error) {
	_, err := env.number("SLURM_PROCID", 0, l.Size-1)
	if err != nil {
		return Launcher{}, err
	}
	nodes, err := hostlist.Expand(env.get("SLURM_STEP_NODELIST"))
	if err != nil {
		return Launcher{}, fmt.Errorf("SLURM_STEP_NODELIST is no list of nodes: %w", err)
	}
	host := nodes[0]
	if env.get("SLURM_DISTRIBUTION") == "arbitrary" {
		host, err = env.master()
	}
	if err != nil {
		return Launcher{}, fmt.Errorf("with --distribution=arbitrary, Slurm does not say where rank 0 is, and %w", err)
	}
	l.Meeting, err = env.meeting(host, env.get("SLURM_JOB_ID")+"."+env.get("SLURM_STEP_ID"))
	if err != nil {
		return Launcher{}, err
	}
	l.Meeting.Nodes = nodes
	l.Meeting.Node = env.get("SLURMD_NODENAME")
	return l, nil
}

func (e environment) meeting(host, job string) (*Meeting, error) {
	m := &Meeting{Host: host, Port: defaultPort, Secret: e.get(secretVariable), Job: job}
	var err error
	switch {
	case e.has(PortVariable):
		m.Port, err = e.number(PortVariable, 1, 65535)
	case e.count("MASTER_PORT") == defaultPort:
		m.Port++ // torchrun's store may hold its port
	}
	return m, err
}

var hostnamePattern = regexp.MustCompile(`^[\w.-]+$`)

// master returns the host in MASTER_ADDR.
func (e environment) master() (string, error) {
	host := strings.Trim(e.get("MASTER_ADDR"), "[]")
	_, notAnAddress := netip.ParseAddr(host)
	if notAnAddress != nil && !hostnamePattern.MatchString(host) {
		return "", fmt.Errorf("MASTER_ADDR is %q: with %s set, it must be the name or address of rank 0's host",
			e.get("MASTER_ADDR"), secretVariable)
	}
	return host, nil
}

// number returns the value of a variable that a meeting needs.
func (e environment) number(name string, least, most int) (int, error) {
	n, err := strconv.Atoi(e.get(name))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%s is %q: with %s set, it must be a number from %d to %d",
			name, e.get(name), secretVariable, least, most)
	}
	return n, nil
}
