package launcher

import (
	"reflect"
	"strings"
	"testing"
)

// detect is Detect over variables written as "A=1 B=2". Of two with one name, the later counts.
func detect(assignments string) (Launcher, error) {
	values := map[string]string{}
	for assignment := range strings.FieldsSeq(assignments) {
		name, value, _ := strings.Cut(assignment, "=")
		values[name] = value
	}
	return Detect(func(name string) (string, bool) {
		value, isSet := values[name]
		return value, isSet
	})
}

func wantLaunchers(t *testing.T, cases map[string]Launcher) {
	t.Helper()
	for env, want := range cases {
		got, err := detect(env)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v with %+v and %v, want %+v", env, got, got.Meeting, err, want)
		}
	}
}

func mpirun(size, rank int) Launcher {
	return Launcher{Name: "Open MPI's mpirun", Size: size, Rank: rank, Families: []Family{OpenMPI}}
}

// srun is the launcher of inStep.
func srun(families ...Family) Launcher {
	return Launcher{Name: "Slurm's srun", Size: 8, Rank: 3, Families: families, IsSlurm: true}
}

const (
	secret     = "sixteen-letters!"
	withSecret = " GPUBW_JOB_SECRET=" + secret + " "
	inStep     = " SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=3 SLURM_STEP_NODELIST=gpu[09-10],a SLURMD_NODENAME=gpu10 " +
		"SLURM_JOB_ID=7 SLURM_STEP_ID=0 "
	inPod         = " RANK=1 WORLD_SIZE=4 MASTER_ADDR=head MASTER_PORT=29500 "
	underTorchrun = inPod + "TORCHELASTIC_RUN_ID=none "
)

func TestMPILaunchers(t *testing.T) {
	pmix := Launcher{Name: "a PMIx launcher", Rank: 2, Families: []Family{OpenMPI, MPICH}, Native: OpenMPI}
	wantLaunchers(t, map[string]Launcher{
		"":                          {},
		inStep + "SLURM_PTY_PORT=1": {},
		"SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0":             {},
		"OMPI_COMM_WORLD_SIZE=x PMI_SIZE=-1 SLURM_STEP_NUM_TASKS=": {},

		inStep:                           srun(),
		inStep + "PMI_SIZE=8 PMI_RANK=3": srun(MPICH, OpenMPI),
		inStep + "PMIX_RANK=3":           srun(OpenMPI, MPICH),
		inStep + "PALS_RANKID=3":         srun(MPICH),

		inStep + "OMPI_COMM_WORLD_SIZE=6 OMPI_COMM_WORLD_RANK=5": mpirun(6, 5),
		inStep + "PMI_SIZE=6 PMI_RANK=5 MPI_LOCALNRANKS=4": {
			Name: "MPICH's mpiexec", Size: 6, Rank: 5, Families: []Family{MPICH},
		},
		inStep + "PMI_ID=2 PMI_PORT=a:1 MPI_LOCALNRANKS=1": {
			Name: "MPICH's mpiexec -pmi-port", Rank: 2, Families: []Family{MPICH}, Native: MPICH,
		},
		"PMIX_RANK=2":                          pmix,
		inStep + "PMIX_RANK=2 PRTE_LAUNCHED=1": pmix,
		"PALS_RANKID=2":                        {Name: "Cray's PALS", Rank: 2, Families: []Family{MPICH}},
		"PALS_RANKID=2 PMIX_RANK=2":            {Name: "Cray's PALS", Rank: 2, Families: []Family{MPICH, OpenMPI}},
	})
}

func TestOnlyAProcessThatIsKnownToBeAloneJoinsNoJob(t *testing.T) {
	for env, want := range map[string]bool{
		"":                                   false,
		"OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0": false,
		"PALS_RANKID=0 PMI_SIZE=1":           false,
		"PALS_RANKID=0":                      true,
		"PMIX_RANK=0":                        true,
		withSecret:                           false,
		withSecret + "RANK=0 WORLD_SIZE=1":   false,
	} {
		l, err := detect(env)
		if err != nil || l.MayHaveOthers() != want {
			t.Errorf("%s: got %+v and %v", env, l, err)
		}
	}
}

func TestWithoutTheSecretNothingMeetsOverTCP(t *testing.T) {
	wantLaunchers(t, map[string]Launcher{
		underTorchrun:                    {AloneAmong: 4},
		inPod + "GPUBW_JOB_PORT=x":       {AloneAmong: 4},
		inPod + "WORLD_SIZE=1":           {},
		inPod + "WORLD_SIZE=x":           {},
		"WORLD_SIZE=4":                   {},
		inPod + "OMPI_COMM_WORLD_SIZE=2": mpirun(2, 0),
	})
}

func TestMeetings(t *testing.T) {
	at := func(host string, port int, job string) Launcher {
		meeting := &Meeting{Host: host, Port: port, Secret: secret, Job: job}
		return Launcher{Name: "the launcher", Size: 4, Rank: 1, Meeting: meeting}
	}
	atHead := at("head", 29743, "29500")
	stepAt := func(host string) Launcher {
		l := srun()
		nodes := []string{"gpu09", "gpu10", "a"}
		l.Meeting = &Meeting{Host: host, Port: 29743, Secret: secret, Job: "7.0", Nodes: nodes, Node: "gpu10"}
		return l
	}
	wantLaunchers(t, map[string]Launcher{
		withSecret + inPod:                           atHead,
		withSecret + inPod + "GPUBW_JOB_PORT=4000":   at("head", 4000, "29500"),
		withSecret + inPod + "MASTER_PORT=29743":     at("head", 29744, "29743"),
		withSecret + inPod + "MASTER_ADDR=[fd00::1]": at("fd00::1", 29743, "29500"),
		withSecret + inStep:                          stepAt("gpu09"),
		// A batch script's own variables reach every task alike.
		withSecret + inStep + inPod:                                  stepAt("gpu09"),
		withSecret + inStep + inPod + "SLURM_DISTRIBUTION=arbitrary": stepAt("head"),
		// srun has started torchrun.
		withSecret + inStep + underTorchrun:                    atHead,
		withSecret + inStep + underTorchrun + "PMIX_RANK=3":    atHead,
		withSecret + inStep + inPod + "SLURM_STEP_NUM_TASKS=1": atHead,
		// MPI stays the default.
		withSecret + inStep + "PMIX_RANK=3":           srun(OpenMPI, MPICH),
		withSecret + inPod + "OMPI_COMM_WORLD_SIZE=2": mpirun(2, 0),
	})
}

func TestBadVariablesAreNamed(t *testing.T) {
	for env, want := range map[string]string{
		inPod + "GPUBW_JOB_SECRET=":               "GPUBW_JOB_SECRET has fewer than 16 characters",
		inPod + "GPUBW_JOB_SECRET=" + secret[:15]: "GPUBW_JOB_SECRET has fewer than 16 characters",
		inPod + "GPUBW_JOB_SECRET=ääääääääää":     "GPUBW_JOB_SECRET has fewer than 16 characters",
		"RANK=0":                                   `WORLD_SIZE is ""`,
		"WORLD_SIZE=4":                             `RANK is ""`,
		"RANK=0 WORLD_SIZE=4":                      `MASTER_ADDR is ""`,
		inPod + "RANK=4":                           `RANK is "4": with GPUBW_JOB_SECRET set, it must be a number from 0 to 3`,
		inPod + "RANK=-1":                          `RANK is "-1"`,
		inPod + "WORLD_SIZE=0":                     `WORLD_SIZE is "0"`,
		inPod + "WORLD_SIZE=4000000000":            `WORLD_SIZE is "4000000000"`,
		inPod + "MASTER_ADDR=head:29500":           `MASTER_ADDR is "head:29500"`,
		inPod + "GPUBW_JOB_PORT=0":                 `GPUBW_JOB_PORT is "0"`,
		inPod + "GPUBW_JOB_PORT=65536":             `GPUBW_JOB_PORT is "65536"`,
		inStep + "GPUBW_JOB_PORT=tcp://10.0.0.1:1": `GPUBW_JOB_PORT is "tcp://10.0.0.1:1"`,
		inStep + "SLURM_DISTRIBUTION=arbitrary":    `Slurm does not say where rank 0 is, and MASTER_ADDR is ""`,
		inStep + "SLURM_PROCID=8":                  `SLURM_PROCID is "8"`,
		inStep + "SLURM_STEP_NODELIST=gpu[1":       "SLURM_STEP_NODELIST is no list of nodes",
	} {
		_, err := detect(withSecret + env)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret[:15]) {
			t.Errorf("%s: got %v, want %s", env, err, want)
		}
	}
}
