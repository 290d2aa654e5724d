package cluster

// InProcess returns the transports of a job whose ranks are goroutines.
func InProcess(size int) []Transport {
	inboxes := make([]Queue[[]byte], size)
	transports := make([]Transport, size)
	for rank := range transports {
		transports[rank] = inProcess{rank: rank, inboxes: inboxes}
	}
	return transports
}

type inProcess struct {
	rank int
	// inboxes has one queue for each rank, and all ranks share it.
	inboxes []Queue[[]byte]
}

func (t inProcess) Rank() int                   { return t.rank }
func (t inProcess) Size() int                   { return len(t.inboxes) }
func (t inProcess) Listen(deliver func([]byte)) { t.inboxes[t.rank].Listen(deliver) }

func (t inProcess) Send(to []int, frame []byte) {
	for _, rank := range to {
		t.inboxes[rank].Put(frame)
	}
}
