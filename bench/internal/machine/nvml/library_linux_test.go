package nvml

import (
	"math"
	"reflect"
	"strings"
	"testing"
	"unsafe"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/google/go-cmp/cmp"

	"gpubw/bench/internal/machine"
	"gpubw/bench/report"
)

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	diff := cmp.Diff(want, got)
	if diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// surveyed returns a new driver's library, and what its survey says about the device.
func surveyed(t *testing.T, d *mock.Device) (*Library, report.GPU) {
	l := (&fakeDriver{device: d}).open(t)
	return l, l.Survey().Cards[0].GPU
}

func TestOldDriver(t *testing.T) {
	d := oldDevice(8, fields{
		nvml.FI_DEV_NVLINK_LINK_COUNT:   {4},
		nvml.FI_DEV_NVLINK_GET_SPEED:    {26562},
		nvml.FI_DEV_C2C_LINK_COUNT:      {5},
		nvml.FI_DEV_C2C_LINK_GET_STATUS: {1},
		nvml.FI_DEV_C2C_LINK_GET_MAX_BW: {44712},
	})
	l := (&fakeDriver{device: d, old: true, refused: []nvml.Return{nvml.ERROR_NO_PERMISSION}}).open(t)
	want := machine.Survey{DriverVersion: "525.60", Cards: []machine.Card{{
		LinksTo: map[string]int{"0000:02:00.0": 2},
		Use:     machine.UseBusy,
		GPU: report.GPU{
			UUID: "GPU-a", Name: "Model", PCI: "0009:ab:00.0", Processes: 1, C2CRate: 223.56,
			Board:       &report.Board{Serial: "1650", PartNumber: "692-2G", VBIOS: "96.00"},
			PCIe:        &report.PCIe{Gen: 1, Width: 8, SlotGen: 4, SlotWidth: 16},
			NVLink:      &report.NVLink{Version: "4.0", Links: 3, Active: 2, MostActive: 2, LinkRate: 25},
			NVLinksDown: []int{2},
			C2C:         &report.C2C{Links: 5, Active: 5, LinkRate: 44.712},
		},
	}}}
	same(t, "the survey", want, l.Survey())
	same(t, "the links asked about", 4, len(d.GetNvLinkStateCalls()))
	clocks := report.Clocks{SM: 900, MaxSM: 1980, Memory: 900, MaxMemory: 1980}
	same(t, "the observation", machine.Observation{PCIeGen: 1, PCIeWidth: 8, Clocks: clocks}, l.Observe("GPU-a"))
	health := machine.Health{Counters: report.Counters{}, Processes: new(0), Watts: 71.5, Clocks: clocks}
	same(t, "the health", health, l.Health("GPU-a"))
}

func TestNewDriver(t *testing.T) {
	d := newDevice(9, fields{nvml.FI_DEV_NVLINK_LINK_COUNT: {4}})
	d.GetGpuFabricInfoFunc = answer(nvml.GpuFabricInfo{
		ClusterUuid: [16]uint8{15: 7},
		CliqueId:    3,
		State:       nvml.GPU_FABRIC_STATE_COMPLETED,
	})
	l := (&fakeDriver{device: d}).open(t)
	s := l.Survey()
	g := s.Cards[0].GPU
	if !s.Confidential || g.PCIe.CardGen != 5 || g.NVLink.ToSwitch != 2 || *g.Board.ModuleID != 3 {
		t.Errorf("%+v", s)
	}
	same(t, "its fabric", "00000000000000000000000000000007.3", g.Fabric)
	same(t, "its temperature", 61, l.Health("GPU-a").Celsius)
}

func TestLostGPUsAreCountedAndForbiddenOnesAreNot(t *testing.T) {
	refused := []nvml.Return{nvml.ERROR_GPU_IS_LOST, nvml.ERROR_NO_PERMISSION, nvml.ERROR_UNKNOWN}
	driver := &fakeDriver{device: newDevice(9, nil), refused: refused}
	s := driver.open(t).Survey()
	if s.Lost != 2 || len(s.Cards) != 1 {
		t.Errorf("%d lost and %d described", s.Lost, len(s.Cards))
	}

	driver.device.GetUUIDFunc = func() (string, nvml.Return) { return "", nvml.ERROR_GPU_IS_LOST }
	s = driver.open(t).Survey()
	if s.Lost != 3 || len(s.Cards) != 0 {
		t.Errorf("with a handle that leads to a lost GPU, %d lost and %d described", s.Lost, len(s.Cards))
	}
}

func TestLinksFromHopperOn(t *testing.T) {
	const trafficDisabled = 3
	states := make([]uint64, 36)
	for i := range states {
		states[i] = nvml.NVLINK_STATE_ACTIVE
	}
	states[0] = nvml.NVLINK_STATE_SLEEP
	states[7] = nvml.NVLINK_STATE_INACTIVE
	states[35] = trafficDisabled
	_, g := surveyed(t, newDevice(10, fields{
		nvml.FI_DEV_NVLINK_LINK_COUNT:   {36},
		nvml.FI_DEV_NVLINK_GET_STATE:    states,
		nvml.FI_DEV_NVLINK_GET_SPEED:    {0, 53125},
		nvml.FI_DEV_C2C_LINK_COUNT:      {4},
		nvml.FI_DEV_C2C_LINK_GET_STATUS: {1, 0, 1, 0},
		nvml.FI_DEV_C2C_LINK_GET_MAX_BW: {45000},
	}))
	want := &report.NVLink{
		Version: "4.0", Links: 36, Active: 34, ToSwitch: 34, MostActive: 34, LinkRate: 50,
	}
	same(t, "NVLink", want, g.NVLink)
	same(t, "NVLinks that are down", []int{7, 35}, g.NVLinksDown)
	same(t, "C2C", &report.C2C{Links: 4, Active: 2, Down: []int{1, 3}, LinkRate: 45}, g.C2C)
	same(t, "the C2C rate", 90, g.C2CRate)
}

func TestAFarEndThatCannotBeSeenIsASwitchUnlessItIsAGPU(t *testing.T) {
	for kind, want := range map[nvml.IntNvLinkDeviceType]int{
		nvml.NVLINK_DEVICE_TYPE_UNKNOWN: 2,
		nvml.NVLINK_DEVICE_TYPE_GPU:     0,
	} {
		d := newDevice(8, fields{nvml.FI_DEV_NVLINK_LINK_COUNT: {2}})
		d.GetNvLinkRemoteDeviceTypeFunc = answerForAny[int](kind)
		d.GetNvLinkRemotePciInfoFunc = answerForAny[int](nvml.PciInfo{Domain: math.MaxUint32, Bus: 0xff, Device: 0xff})
		_, g := surveyed(t, d)
		same(t, "links to a switch", want, g.NVLink.ToSwitch)
	}
}

func TestRegistration(t *testing.T) {
	const completed = nvml.GPU_FABRIC_STATE_COMPLETED
	const allFalse = 0x1aa
	registered := func(faults ...report.FabricFault) *report.Registration {
		return &report.Registration{State: report.RegistrationCompleted, Health: faults}
	}
	for name, c := range map[string]struct {
		info nvml.GpuFabricInfo_v2
		want *report.Registration
	}{
		"no fabric":          {info: nvml.GpuFabricInfo_v2{}},
		"nothing to join":    {info: nvml.GpuFabricInfo_v2{State: completed, Status: uint32(nvml.ERROR_NOT_SUPPORTED)}},
		"health unsupported": {info: nvml.GpuFabricInfo_v2{State: completed}, want: registered()},
		"healthy":            {info: nvml.GpuFabricInfo_v2{State: completed, HealthMask: allFalse}, want: registered()},
		"stuck": {
			info: nvml.GpuFabricInfo_v2{State: nvml.GPU_FABRIC_STATE_IN_PROGRESS, Status: uint32(nvml.ERROR_UNKNOWN)},
			want: &report.Registration{State: report.RegistrationInProgress},
		},
		"failed": {
			info: nvml.GpuFabricInfo_v2{State: completed, Status: uint32(nvml.ERROR_TIMEOUT), ClusterUuid: [16]uint8{1}},
			want: &report.Registration{State: report.RegistrationFailed, Error: nvml.ERROR_TIMEOUT.Error()},
		},
		"degraded, with a bad route": {
			info: nvml.GpuFabricInfo_v2{State: completed, HealthMask: 0x199},
			want: registered(report.FabricDegraded, report.FabricRouteFailed),
		},
		"in no partition": {
			info: nvml.GpuFabricInfo_v2{State: completed, HealthMask: 0x4aa},
			want: registered(report.FabricMisconfigured),
		},
	} {
		got, domain := describeFabric(c.info)
		same(t, name, c.want, got)
		same(t, name+": the domain", "", domain)
	}
}

func TestCountersThatCannotBeReadAreAbsent(t *testing.T) {
	f := fields{
		nvml.FI_DEV_NVLINK_LINK_COUNT:       {3},
		nvml.FI_DEV_PCIE_REPLAY_COUNTER:     {0},
		nvml.FI_DEV_ECC_SBE_VOL_TOTAL:       {1 << 40},
		nvml.FI_DEV_REMAPPED_COR:            {2},
		nvml.FI_DEV_REMAPPED_UNC:            {1},
		nvml.FI_DEV_GET_GPU_RECOVERY_ACTION: {2},
		// Link 2 is down, so it does not count.
		nvml.FI_DEV_NVLINK_ERROR_DL_CRC:                  {10, 20, 400},
		nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS:    {1},
		nvml.FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS: {5},
	}
	want := report.Counters{
		report.CounterPCIeReplays:  0,
		report.CounterECCCorrected: 1 << 40,
		report.CounterRemappedRows: 3,
		report.CounterNVLinkCRC:    30,
		report.CounterXids:         0,
	}
	l, _ := surveyed(t, newDevice(hopper, f))
	health := l.Health("GPU-a")
	same(t, "Hopper's counters", want, health.Counters)
	same(t, "the recovery", report.RecoveryReboot, health.Recovery)

	// Only one of the fields that make up the bad packets can be read.
	delete(want, report.CounterNVLinkCRC)
	want[report.CounterNVLinkRecoveries] = 2
	f[nvml.FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS] = []uint64{1, 2, 400}
	f[nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS] = []uint64{2}
	f[nvml.FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS] = []uint64{3}
	f[nvml.FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS] = []uint64{4}
	want[report.CounterNVLinkSymbols] = 3
	want[report.CounterNVLinkEffective] = 4
	want[report.CounterNVLinkIntegrity] = 6
	want[report.CounterNVLinkHeaders] = 8
	l, _ = surveyed(t, newDevice(blackwell, f))
	same(t, "Blackwell's counters", want, l.Health("GPU-a").Counters)
}

func TestHealthCountsTheOtherProcessesThatHoldMemory(t *testing.T) {
	d := newDevice(hopper, fields{})
	l, _ := surveyed(t, d)
	d.GetComputeRunningProcessesFunc = answer([]nvml.ProcessInfo{
		{Pid: 1, UsedGpuMemory: 1 << 30},
		{Pid: 2},
		{Pid: 3, UsedGpuMemory: 1 << 30}, // this one, as the host numbers it
	})
	same(t, "the processes", new(1), l.Health("GPU-a").Processes)

	d.GetComputeRunningProcessesFunc = func() ([]nvml.ProcessInfo, nvml.Return) { return nil, nvml.ERROR_NO_PERMISSION }
	same(t, "unknown processes", nil, l.Health("GPU-a").Processes)
}

func TestXids(t *testing.T) {
	driver := &fakeDriver{device: newDevice(9, nil)}
	l := driver.open(t)
	l.Survey()
	xid := func(d nvml.Device, number uint64) nvml.EventData {
		return nvml.EventData{Device: d, EventType: nvml.EventTypeXidCriticalError, EventData: number}
	}
	driver.events = []nvml.EventData{xid(&mock.Device{}, 48)}
	same(t, "faulted by another GPU's error", false, l.Faulted("GPU-a"))

	driver.events = []nvml.EventData{xid(driver.device, 74), xid(driver.device, 31), xid(driver.device, 74)}
	same(t, "faulted by its own", true, l.Faulted("GPU-a"))
	health := l.Health("GPU-a")
	same(t, "the numbers", []int{74, 31}, health.Xids)
	same(t, "the count", 3, health.Counters[report.CounterXids])
}

func lostClock(nvml.ClockType) (uint32, nvml.Return) { return 0, nvml.ERROR_GPU_IS_LOST }

func TestALostGPUMayStillGiveItsHandleAndItsName(t *testing.T) {
	d := newDevice(9, nil)
	d.GetClockInfoFunc = lostClock
	card := (&fakeDriver{device: d}).open(t).Survey().Cards[0]
	if !card.Lost || card.GPU.PCI != "0009:ab:00.0" {
		t.Errorf("%+v", card)
	}
}

func TestAGPUThatIsLostDuringTheRun(t *testing.T) {
	driver := &fakeDriver{device: newDevice(9, nil)}
	l := driver.open(t)
	l.Survey()
	driver.afterEvents = nvml.ERROR_GPU_IS_LOST
	driver.device.GetClockInfoFunc = lostClock
	same(t, "faulted", true, l.Faulted("GPU-a"))
	same(t, "the counters, once errors can no longer be heard of", report.Counters{}, l.Health("GPU-a").Counters)
}

func TestThrottleReasons(t *testing.T) {
	const (
		slowdown = nvml.ClocksThrottleReasonHwSlowdown
		hot      = slowdown | nvml.ClocksThrottleReasonHwThermalSlowdown
	)
	for name, c := range map[string]struct {
		readings []uint64
		want     []report.ThrottleReason
	}{
		"idle":               {readings: []uint64{nvml.ClocksEventReasonGpuIdle}},
		"a change of clocks": {readings: []uint64{slowdown, 0}},
		"hot": {
			readings: []uint64{hot, hot},
			want:     []report.ThrottleReason{report.ThrottleHardwareThermal, report.ThrottleHardwareSlowdown},
		},
	} {
		d := newDevice(9, nil)
		d.GetCurrentClocksEventReasonsFunc = func() (uint64, nvml.Return) {
			return c.readings[len(d.GetCurrentClocksEventReasonsCalls())-1], nvml.SUCCESS
		}
		l, _ := surveyed(t, d)
		same(t, name, c.want, l.Observe("GPU-a").Clocks.Reasons)
	}
}

func TestDataRate(t *testing.T) {
	rates := map[int]float64{26562: 25, 53125: 50, 25000: 25, 50000: 50, 20000: 20, 25781: 25.781, 14062: 14.062, 0: 0}
	for speed, want := range rates {
		got := dataRate(speed)
		if got != want {
			t.Errorf("%d MB/s: got %v, want %v", speed, got, want)
		}
	}
}

func TestConfidentialComputing(t *testing.T) {
	const protectedPCIe = nvml.CC_SYSTEM_MULTIGPU_PROTECTED_PCIE
	for name, c := range map[string]struct {
		settings       nvml.SystemConfComputeSettings
		settingsResult nvml.Return
		state          nvml.ConfComputeSystemState
		want           bool
	}{
		"off":             {},
		"on":              {settings: nvml.SystemConfComputeSettings{CcFeature: 1}, want: true},
		"Protected PCIe":  {settings: nvml.SystemConfComputeSettings{MultiGpuMode: protectedPCIe}, want: true},
		"refused and off": {settingsResult: nvml.ERROR_NOT_SUPPORTED},
		"refused and on": {
			settingsResult: nvml.ERROR_NOT_SUPPORTED,
			state:          nvml.ConfComputeSystemState{CcFeature: 1},
			want:           true,
		},
	} {
		l := (&fakeDriver{device: newDevice(hopper, nil)}).open(t)
		api := l.api.(*mock.Interface)
		api.SystemGetConfComputeStateFunc = answer(c.state)
		api.SystemGetConfComputeSettingsFunc = func() (nvml.SystemConfComputeSettings, nvml.Return) {
			return c.settings, c.settingsResult
		}
		same(t, name, c.want, l.Survey().Confidential)
	}
}

func TestARegistrationErrorOutlivesTheLibrary(t *testing.T) {
	info := nvml.GpuFabricInfo_v2{State: nvml.GPU_FABRIC_STATE_COMPLETED, Status: uint32(nvml.ERROR_TIMEOUT)}
	registration, _ := describeFabric(info)
	if unsafe.StringData(registration.Error) == unsafe.StringData(nvml.ERROR_TIMEOUT.Error()) {
		t.Error("it is the library's own string")
	}
}

// callsTo counts the calls that a mock has had.
func callsTo(mocked reflect.Value) int {
	total := 0
	for method, value := range mocked.Methods() {
		if strings.HasSuffix(method.Name, "Calls") && method.Name != "ExtensionsCalls" {
			total += value.Call(nil)[0].Len()
		}
	}
	return total
}

// A check of one GPU reads its health twice, and observes it in each of three tests.
func TestACheckMakesFewCalls(t *testing.T) {
	for _, major := range []int{hopper, blackwell} {
		d := newDevice(major, fields{
			nvml.FI_DEV_NVLINK_LINK_COUNT:   {18},
			nvml.FI_DEV_NVLINK_GET_STATE:    {nvml.NVLINK_STATE_ACTIVE},
			nvml.FI_DEV_C2C_LINK_COUNT:      {5},
			nvml.FI_DEV_C2C_LINK_GET_STATUS: {1},
		})
		l, _ := surveyed(t, d)
		l.Health("GPU-a")
		for range 3 {
			l.Observe("GPU-a")
		}
		l.Health("GPU-a")
		calls := callsTo(reflect.ValueOf(d)) + callsTo(reflect.ValueOf(l.api)) + callsTo(reflect.ValueOf(l.events))
		if calls > 70 {
			t.Errorf("compute capability %d: %d calls", major, calls)
		}
	}
}

func TestReadingTheLinksAgainLeavesTheCountersOnTheirLinks(t *testing.T) {
	const up, down = nvml.NVLINK_STATE_ACTIVE, nvml.NVLINK_STATE_INACTIVE
	f := fields{
		nvml.FI_DEV_NVLINK_LINK_COUNT:   {3},
		nvml.FI_DEV_NVLINK_GET_STATE:    {up},
		nvml.FI_DEV_NVLINK_ERROR_DL_CRC: {10},
		nvml.FI_DEV_C2C_LINK_COUNT:      {2},
		nvml.FI_DEV_C2C_LINK_GET_STATUS: {1},
	}
	l, first := surveyed(t, newDevice(hopper, f))
	same(t, "the same GPU again", first, l.Cards()[0].GPU)
	f[nvml.FI_DEV_NVLINK_GET_STATE] = []uint64{up, down, up}
	now := l.Cards()[0].GPU
	same(t, "the links that are up", 2, now.NVLink.Active)
	same(t, "those that are down", []int{1}, now.NVLinksDown)
	same(t, "the errors of all three", 30, l.Health("GPU-a").Counters[report.CounterNVLinkCRC])
}
