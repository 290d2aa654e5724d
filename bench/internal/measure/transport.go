package measure

import (
	"gpubw/bench/internal/machine"
	"gpubw/bench/internal/plan"
	"gpubw/bench/internal/sampling"
	"gpubw/bench/report"
)

// A transport is one way of moving bytes. Each attempt has a new one.
//
// Every rank of the group calls the methods in the order below, with the transfers that are still running. A rank does
// its own part of each, which may be either end, both or none, and returns a status where it has something to say.
type transport interface {
	// prepare takes buffers, and fills the sources.
	prepare(running []*transfer) []status
	// describe tells the sampler about the running transfers of one measurement. Only the root calls it.
	describe(m *plan.Measurement, running []*transfer) []sampling.Transfer
	// connect gets every rank's statuses from prepare, and joins the two ends of each transfer.
	connect(running []*transfer, prepared []status) []status
	// run makes one burst of each transfer. It calls start once, when this rank is ready; start returns when all ranks
	// are. One rank reports each transfer's Timing. The only error is start's.
	run(bursts []burst, start func() error) ([]status, error)
	// verify checks what arrived.
	verify(running []*transfer) []status
	// carriers tells which NICs carried the transfers.
	carriers(running []*transfer) []status
	// finish ends the attempt, when every failure is known.
	finish()
}

// newTransport returns the transport of a batch's transfers, which all have the same.
func (r *TestRun) newTransport(all []*transfer) transport {
	switch r.scope.TransportOf(all[0].Transfer) {
	case plan.HostTimed:
		return hostTimed{newOneSided(r)}
	case plan.Messages:
		return newMessages(r, all[0].Engine)
	case plan.Multicast:
		return newMulticast(r, all)
	default:
		return streams{newOneSided(r)}
	}
}

// A transfer is one of a batch's, while the batch is measured. Every rank has them all, and in the same state.
type transfer struct {
	plan.Transfer
	// id is its index among the batch's transfers, and measurement that of its measurement in the batch.
	id, measurement int
	kernel          machine.Kernel
	failure         *failure
	// copies counts those that this attempt has made, not counting the burst that is running.
	copies int
	// via lists the NICs that carried it in this attempt. Only the root knows them.
	via []carrier
}

// A burst is the sampler's plan for one transfer.
type burst struct {
	*transfer
	plan sampling.Burst
}

// A status is what one rank has to tell about one transfer after a step.
type status struct {
	Transfer int
	Failure  *failure `json:",omitempty"`
	// Handle and Offset offer a buffer to the rank that initiates the transfer.
	Handle *machine.Handle `json:",omitempty"`
	Offset int64           `json:",omitempty"`
	// Token invites the receiver of messages, and Via lists the NICs that carried them at one end.
	Token string    `json:",omitempty"`
	Via   []carrier `json:",omitempty"`
	// Landed is where the transfer's host memory is.
	Landed report.Place `json:",omitempty"`
	// Timing is on the root's clock.
	Timing sampling.Timing `json:",omitzero"`
}

// appendFailure adds a status if there is a failure to tell of.
func appendFailure(statuses []status, t *transfer, f *failure) []status {
	if f == nil {
		return statuses
	}
	return append(statuses, status{Transfer: t.id, Failure: f})
}
