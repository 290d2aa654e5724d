package hardware

import (
	"testing"
	"time"

	"gpubw/bench/internal/machine/nvml"
)

func TestAnNVMLCallThatNeverReturnsIsRecordedAndHoldsNothingUp(t *testing.T) {
	m := &Machine{
		config:    Config{Timeout: time.Minute},
		driver:    driver{devices: make([]device, 1)},
		nvml:      &nvml.Library{},
		nvmlGuard: &guard{},
	}
	if m.Health(0).NVMLHung {
		t.Fatal("an NVML that answers is taken to hang")
	}
	m.config.Timeout = time.Millisecond
	askNVML(m, func(*nvml.Library) bool {
		<-t.Context().Done()
		return true
	})
	if !m.Health(0).NVMLHung {
		t.Error("the hang is not recorded")
	}
	look := (&gpu{m: m}).Observe()
	for done := false; !done; {
		_, done = look()
	}
	must(t, m.Close())
}
