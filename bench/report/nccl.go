package report

// NCCL describes a node's NCCL library, and the settings that decide how many channels and CTAs carry a transfer.
type NCCL struct {
	// Library is the name or the path by which it was loaded.
	Library string `json:"library"`
	Version string `json:"version"`
	// Asked holds the variables that gpubw set, and Given those that the user had set, in the environment or in
	// nccl.conf.
	Asked map[string]string `json:"asked,omitempty"`
	Given map[string]string `json:"given,omitempty"`
}
