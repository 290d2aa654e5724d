//go:build kernellab

package kernellab

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"gpubw/bench/report"
)

// An aerError is struct aer_error_inj of the kernel's aer_inject module.
type aerError struct {
	Bus, Device, Function      uint8
	_                          uint8
	Uncorrectable, Correctable uint32
	HeaderLog                  [4]uint32
	Domain                     uint32
}

// Bits of the two status registers.
var (
	badTLP             = aerError{Correctable: 1 << 6}
	advisory           = aerError{Correctable: 1<<13 | 1<<15} // with the overflow of the header log that follows
	completionTimeout  = aerError{Uncorrectable: 1 << 14}
	unsupportedRequest = aerError{Uncorrectable: 1 << 20}
)

// inject has a device report an error again and again, until the test ends.
func inject(t *testing.T, device string, e aerError) {
	_, err := fmt.Sscanf(device, "%x:%x:%x.%x", &e.Domain, &e.Bus, &e.Device, &e.Function)
	must(t, err)
	// Advisory errors are masked at first.
	must(t, shell("setpci -s "+device+" ECAP_AER+14.l=0"))
	injector, err := os.OpenFile("/dev/aer_inject", os.O_WRONLY, 0)
	must(t, err)
	var injecting sync.WaitGroup
	injecting.Go(func() {
		defer injector.Close()
		for t.Context().Err() == nil {
			err := binary.Write(injector, binary.NativeEndian, e)
			// The port is busy while the kernel has yet to take the last one.
			if err != nil && !errors.Is(err, syscall.EBUSY) {
				t.Error("injecting an error:", err)
				return
			}
			time.Sleep(40 * time.Millisecond)
		}
	})
	t.Cleanup(injecting.Wait)
}

// kernelCount returns the text of a device's counters.
func kernelCount(t *testing.T, device string) string {
	return read(t, devices+device+"/aer_dev_correctable") + read(t, devices+device+"/aer_dev_nonfatal")
}

// measureUntilRise measures until a counter has risen by more than a healthy link's could. How many errors fit in one
// run depends on the host's load.
func measureUntilRise(t *testing.T, counter report.Counter, errorsOf func(report.GPU) *report.Errors) (r result) {
	await(t, "errors during a run", func() bool {
		r = underLoad(t)
		errs := errorsOf(r.node().GPUs[0])
		rise, known := errs.Rise(counter)
		if !known {
			t.Fatalf("%s was not read: %+v", counter, errs)
		}
		return float64(rise) > 5+errs.Seconds
	})
	return r
}

func TestErrorsOnAnUplink(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedGPU, degradedGPU)
	inject(t, switchUplink, badTLP)
	r := measureUntilRise(t, report.CounterAERCorrectable, func(g report.GPU) *report.Errors {
		return g.PCIe.Hops[0].Errors
	})
	// Corrected errors warn up to 80 a minute, and a shorter run is allowed as many.
	counted := r.node().GPUs[0].PCIe.Hops[0].Errors
	rise, _ := counted.Rise(report.CounterAERCorrectable)
	severity := report.SeverityWarn
	if float64(rise) > math.Round(80*max(1, counted.Seconds/60)) {
		severity = report.SeverityFail
	}
	// A reading beyond a hop's ceiling shows that its speed is invented. Its errors are real all the same.
	for _, rate := range []float64{withinTheHop, beyondTheHop} {
		f := r.judgedAt(rate).wantFinding(report.CodeLinkErrors, severity, switchRootPort)
		wantPlaces(t, f, "pci/gpu0")
	}
}

func TestUncorrectableErrorsOnAGPUsLink(t *testing.T) {
	in(t, "pci")
	withGPUs(t, switchedSibling, directGPU)
	// No other test uses this GPU's counters. With no driver to recover, the kernel never clears the error.
	inject(t, switchedSibling, completionTimeout)
	r := measureUntilRise(t, report.CounterAERUncorrectable, func(g report.GPU) *report.Errors { return g.Errors })
	wantPlaces(t, r.wantFinding(report.CodeLinkErrors, report.SeverityFail, "uncorrectable"), "pci/gpu0")
}

func TestErrorsThatSayNothingAboutTheLink(t *testing.T) {
	in(t, "pci")
	withGPUs(t, directGPU)
	for name, e := range map[string]aerError{"unsupported request": unsupportedRequest, "advisory": advisory} {
		t.Run(name, func(t *testing.T) {
			before := kernelCount(t, directGPU)
			inject(t, directGPU, e)
			await(t, "the kernel to count it", func() bool { return kernelCount(t, directGPU) != before })
			r := underLoad(t)
			r.wantNoWarning(report.CodeLinkErrors)
			for _, counter := range []report.Counter{report.CounterAERCorrectable, report.CounterAERUncorrectable} {
				rise, known := r.node().GPUs[0].Errors.Rise(counter)
				if !known || rise != 0 {
					t.Errorf("%s rose by %d; known: %v", counter, rise, known)
				}
			}
		})
	}
}
