package nvml

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
)

func answer[T any](value T) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return value, nvml.SUCCESS }
}

func answerForAny[Argument, T any](value T) func(Argument) (T, nvml.Return) {
	return func(Argument) (T, nvml.Return) { return value, nvml.SUCCESS }
}

// fields gives each field's values by scope. A field with one value has it for every scope.
type fields map[uint32][]uint64

// get leaves rubbish wherever NVML may: in a field that it does not support, and in the unused half of a 32-bit value.
func (f fields) get(values []nvml.FieldValue) nvml.Return {
	for i := range values {
		v := &values[i]
		binary.LittleEndian.PutUint64(v.Value[:], 0x6363636363636363)
		byScope := f[v.FieldId]
		scope := int(v.ScopeId)
		if len(byScope) == 1 {
			scope = 0
		}
		switch {
		case scope >= len(byScope):
			v.NvmlReturn = uint32(nvml.ERROR_NOT_SUPPORTED)
		case byScope[scope] < 1<<32:
			v.ValueType = uint32(nvml.VALUE_TYPE_UNSIGNED_INT)
			binary.LittleEndian.PutUint32(v.Value[:], uint32(byScope[scope]))
		default:
			v.ValueType = uint32(nvml.VALUE_TYPE_UNSIGNED_LONG_LONG)
			binary.LittleEndian.PutUint64(v.Value[:], byScope[scope])
		}
	}
	return nvml.SUCCESS
}

// oldDevice has only the calls of an old driver. The mock panics at any other, as the process would die.
// It has no NVLinks unless the fields count some. Of those, 0 and 1 are up, 2 is down and the rest are absent.
func oldDevice(major int, f fields) *mock.Device {
	return &mock.Device{
		GetUUIDFunc:                     answer("GPU-a"),
		GetNameFunc:                     answer("Model"),
		GetSerialFunc:                   answer("1650"),
		GetBoardPartNumberFunc:          answer("692-2G"),
		GetVbiosVersionFunc:             answer("96.00"),
		GetCurrPcieLinkGenerationFunc:   answer(1),
		GetCurrPcieLinkWidthFunc:        answer(8),
		GetMaxPcieLinkGenerationFunc:    answer(4),
		GetMaxPcieLinkWidthFunc:         answer(16),
		GetPciInfoFunc:                  answer(nvml.PciInfo{Domain: 9, Bus: 0xab}),
		GetComputeRunningProcessesFunc:  answer([]nvml.ProcessInfo{{Pid: 1}}),
		GetGraphicsRunningProcessesFunc: answer([]nvml.ProcessInfo{}),
		GetPowerUsageFunc:               answer[uint32](71500),
		GetClockInfoFunc:                answerForAny[nvml.ClockType, uint32](900),
		GetMaxClockInfoFunc:             answerForAny[nvml.ClockType, uint32](1980),
		GetNvLinkVersionFunc:            answerForAny[int, uint32](6),
		GetNvLinkRemotePciInfoFunc:      answerForAny[int](nvml.PciInfo{Bus: 2}),
		GetFieldValuesFunc:              f.get,
		GetCudaComputeCapabilityFunc:    func() (int, int, nvml.Return) { return major, 0, nvml.SUCCESS },
		GetMigModeFunc:                  func() (int, int, nvml.Return) { return 1, 1, nvml.ERROR_NOT_SUPPORTED },
		RegisterEventsFunc:              func(uint64, nvml.EventSet) nvml.Return { return nvml.ERROR_NOT_SUPPORTED },
		GetNvLinkStateFunc: func(link int) (nvml.EnableState, nvml.Return) {
			switch {
			case link < 2:
				return nvml.FEATURE_ENABLED, nvml.SUCCESS
			case link == 2:
				return nvml.FEATURE_DISABLED, nvml.SUCCESS
			}
			return nvml.FEATURE_DISABLED, nvml.ERROR_NOT_SUPPORTED
		},
	}
}

// newDevice also has the calls of driver 535.
func newDevice(major int, f fields) *mock.Device {
	d := oldDevice(major, f)
	d.GetGpuMaxPcieLinkGenerationFunc = answer(5)
	d.GetModuleIdFunc = answer(3)
	d.GetTemperatureFunc = answerForAny[nvml.TemperatureSensors, uint32](61)
	d.GetCurrentClocksEventReasonsFunc = answer[uint64](0)
	d.GetNvLinkRemoteDeviceTypeFunc = answerForAny[int](nvml.NVLINK_DEVICE_TYPE_SWITCH)
	d.GetGpuFabricInfoFunc = answer(nvml.GpuFabricInfo{})
	d.RegisterEventsFunc = func(uint64, nvml.EventSet) nvml.Return { return nvml.SUCCESS }
	return d
}

// A fakeDriver has one GPU that answers, after those whose handles it refuses.
type fakeDriver struct {
	device  *mock.Device
	refused []nvml.Return
	// old is true if it has none of the calls that are looked up.
	old bool
	// events is its queue, and afterEvents is its answer once that is empty.
	events      []nvml.EventData
	afterEvents nvml.Return
}

func (f *fakeDriver) lookUp(symbol string) error {
	// go-nvml's mock cannot stand in for this one call.
	if f.old || symbol == "nvmlDeviceGetGpuFabricInfoV" {
		return errors.New("undefined symbol")
	}
	return nil
}

func (f *fakeDriver) nextEvent(uint32) (nvml.EventData, nvml.Return) {
	if len(f.events) == 0 {
		return nvml.EventData{}, f.afterEvents
	}
	event := f.events[0]
	f.events = f.events[1:]
	return event, nvml.SUCCESS
}

func (f *fakeDriver) open(t *testing.T) *Library {
	succeed := func() nvml.Return { return nvml.SUCCESS }
	extensions := &mock.ExtendedInterface{LookupSymbolFunc: f.lookUp}
	f.afterEvents = nvml.ERROR_TIMEOUT
	l, err := open(&mock.Interface{
		InitFunc:                         succeed,
		ExtensionsFunc:                   func() nvml.ExtendedInterface { return extensions },
		EventSetCreateFunc:               answer[nvml.EventSet](&mock.EventSet{WaitFunc: f.nextEvent, FreeFunc: succeed}),
		SystemGetDriverVersionFunc:       answer("525.60"),
		SystemGetConfComputeStateFunc:    answer(nvml.ConfComputeSystemState{CcFeature: 1}),
		SystemGetConfComputeSettingsFunc: answer(nvml.SystemConfComputeSettings{CcFeature: 1}),
		DeviceGetCountFunc:               answer(len(f.refused) + 1),
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) {
			if i < len(f.refused) {
				return nil, f.refused[i]
			}
			return f.device, nvml.SUCCESS
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return l
}
