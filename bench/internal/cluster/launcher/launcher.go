// Package launcher recognises what started this process, from the variables that it set.
//
// An MPI launcher, such as mpirun or srun --mpi=pmix, lets its processes meet through an MPI library. Others, such as
// torchrun and plain srun, tell only a rank, a size and rank 0's host. Their processes meet over TCP, and only if they
// are given a secret: Kubeflow sets the same variables for a whole pod, where people also check a single node.
package launcher

import "strconv"

// A Family is the code base of an MPI library, which decides the launchers that it can run under.
type Family int

// The families.
const (
	OpenMPI Family = iota + 1
	MPICH
)

// A Launcher is what started this process. The zero value is none.
type Launcher struct {
	// Name is for messages.
	Name string
	// Size is the number of processes that it started. It is zero if the launcher tells that only to MPI.
	Size int
	// Rank is this process's number.
	Rank int
	// Families lists those that can work under it, the likeliest first.
	Families []Family
	// Native is the family whose libraries always understand a launcher that tells no size. It may have none.
	Native  Family
	IsSlurm bool
	// Meeting is set if the processes meet over TCP, and not through MPI.
	Meeting *Meeting
	// AloneAmong, unless zero, is the number of processes that would form a job if they had a secret.
	AloneAmong int
}

// Exists reports whether a launcher has made this process a rank.
func (l Launcher) Exists() bool { return l.Name != "" }

// MayHaveOthers is true unless this process is known to be the only one that was started.
func (l Launcher) MayHaveOthers() bool { return l.Exists() && l.Size != 1 }

// Started begins a sentence about the job.
func (l Launcher) Started() string {
	if l.Size == 0 {
		return l.Name + " started this process as rank " + strconv.Itoa(l.Rank)
	}
	return l.Name + " started " + strconv.Itoa(l.Size) + " processes"
}

// An environment is os.LookupEnv.
type environment func(string) (string, bool)

func (e environment) get(name string) string {
	value, _ := e(name)
	return value
}

func (e environment) has(name string) bool { return e.get(name) != "" }

// count returns a variable's value, or zero if that is no positive number.
func (e environment) count(name string) int {
	n, _ := strconv.Atoi(e.get(name))
	return max(0, n)
}

// Detect finds the launcher. It fails only if a secret is set, and that or a variable that goes with it is unusable.
func Detect(lookupEnv func(string) (string, bool)) (Launcher, error) {
	env := environment(lookupEnv)
	l := detectMPI(env)
	_, hasSecret := env(secretVariable)
	if hasSecret {
		return detectWithSecret(env, l)
	}
	if !l.MayHaveOthers() && env.has("RANK") && env.count("WORLD_SIZE") > 1 {
		l.AloneAmong = env.count("WORLD_SIZE")
	}
	return l, nil
}

// detectMPI finds a launcher that can start MPI jobs. A Slurm allocation alone does not count, because only srun starts
// a job step.
func detectMPI(env environment) Launcher {
	openMPISize := env.count("OMPI_COMM_WORLD_SIZE")
	pmiSize := env.count("PMI_SIZE")
	// Hydra and PRRTE start their agents with srun, so their ranks may see a step of another size.
	inStep := env.count("SLURM_STEP_NUM_TASKS") > 0 && !env.has("MPI_LOCALNRANKS") && !env.has("PRTE_LAUNCHED")
	switch {
	case openMPISize > 0:
		return Launcher{
			Name: "Open MPI's mpirun", Size: openMPISize, Rank: env.count("OMPI_COMM_WORLD_RANK"), Families: []Family{OpenMPI},
		}
	case inStep:
		return detectInStep(env)
	case env.has("PALS_RANKID"):
		l := Launcher{Name: "Cray's PALS", Size: pmiSize, Rank: env.count("PALS_RANKID"), Families: []Family{MPICH}}
		if env.has("PMIX_RANK") {
			l.Families = append(l.Families, OpenMPI)
		}
		return l
	case pmiSize > 0:
		return Launcher{Name: "MPICH's mpiexec", Size: pmiSize, Rank: env.count("PMI_RANK"), Families: []Family{MPICH}}
	case env.has("PMI_ID"):
		return Launcher{
			Name: "MPICH's mpiexec -pmi-port", Rank: env.count("PMI_ID"), Families: []Family{MPICH}, Native: MPICH,
		}
	case env.has("PMIX_RANK"):
		return Launcher{
			Name: "a PMIx launcher", Rank: env.count("PMIX_RANK"), Families: []Family{OpenMPI, MPICH}, Native: OpenMPI,
		}
	}
	return Launcher{}
}

// detectInStep finds out which MPI libraries, if any, the tasks of a Slurm job step can meet through.
func detectInStep(env environment) Launcher {
	l := Launcher{
		Name: "Slurm's srun", Size: env.count("SLURM_STEP_NUM_TASKS"), Rank: env.count("SLURM_PROCID"), IsSlurm: true,
	}
	switch {
	case env.has("PMIX_RANK"):
		l.Families = []Family{OpenMPI, MPICH}
	case env.has("PMI_RANK"):
		l.Families = []Family{MPICH, OpenMPI}
	case env.has("PALS_RANKID"):
		l.Families = []Family{MPICH}
	case env.has("SLURM_PTY_PORT"):
		// This is someone's shell under srun --pty, and no other task runs gpubw.
		return Launcher{}
	}
	return l
}
