package report

// A GPU is one device and its links.
type GPU struct {
	// Index is CUDA's number for the device.
	Index int    `json:"index"`
	UUID  string `json:"uuid,omitempty"`
	Name  string `json:"name,omitempty"`
	PCI   string `json:"pci,omitempty"`
	// Board identifies the part for a return.
	Board *Board `json:"board,omitempty"`
	// Rank is the process that drove it.
	Rank int `json:"rank"`
	// NUMA is the NUMA node next to it.
	NUMA              *int   `json:"numa,omitempty"`
	ComputeCapability string `json:"compute_capability,omitempty"`
	MemoryBytes       int64  `json:"memory_bytes,omitempty"`
	L2Bytes           int64  `json:"l2_bytes,omitempty"`
	// MemoryRate is the peak rate of its memory, reads and writes together.
	MemoryRate float64 `json:"memory_rate,omitempty"`
	// Integrated is true when it shares the host's memory.
	Integrated bool    `json:"integrated,omitempty"`
	PCIe       *PCIe   `json:"pcie,omitempty"`
	NVLink     *NVLink `json:"nvlink,omitempty"`
	// NVLinksDown lists by number the NVLinks that are down. A link that sleeps to save power is up.
	NVLinksDown []int `json:"nvlinks_down,omitempty"`
	// C2CRate is the rate of its NVLink-C2C connection to the CPU, over the links that are up.
	C2CRate float64 `json:"c2c_rate,omitempty"`
	C2C     *C2C    `json:"c2c,omitempty"`
	// Fabric names its NVLink domain, as cluster UUID and clique.
	Fabric string `json:"fabric,omitempty"`
	// Registration is its standing with the NVSwitch fabric. It is absent where NVML knows of no fabric.
	Registration *Registration `json:"fabric_registration,omitempty"`
	// Multicast is true when it can write to many GPUs through one address.
	Multicast bool   `json:"multicast,omitempty"`
	Peers     []Peer `json:"peers,omitempty"`
	// Processes counts the other processes that were computing on it at the start or at the end. In a soak it is those
	// of one round.
	Processes int `json:"other_processes,omitempty"`
	// BusyNeighbours is true when a run of idle GPUs only could not show that all the node's others were idle too.
	BusyNeighbours bool `json:"busy_neighbours,omitempty"`
	// Throttled words why its clocks were held down while it was measured.
	Throttled []string `json:"throttled,omitempty"`
	// Clocks holds its clocks under load. If they were held down, it has the lowest, and every reason that was given.
	Clocks *Clocks `json:"clocks,omitempty"`
	// Errors holds its error counters from before and after the load.
	Errors *Errors `json:"errors,omitempty"`
	// NVMLHung is true when a call to NVML never returned. Nothing more was learnt from NVML after it.
	NVMLHung bool `json:"nvml_hung,omitempty"`
	// NoKernels says why gpubw's kernels cannot run on it.
	NoKernels string `json:"no_kernels,omitempty"`
}

// PCIe describes a GPU's PCI Express link.
type PCIe struct {
	// Gen and Width are the link as it was read.
	Gen   int `json:"gen,omitempty"`
	Width int `json:"width,omitempty"`
	// UnderLoad is true when a copy was running then. An idle link slows down to
	// save power, so only such a reading is judged.
	UnderLoad bool `json:"under_load"`
	// SlotGen and SlotWidth are the most that card and slot allow together.
	SlotGen   int `json:"slot_gen,omitempty"`
	SlotWidth int `json:"slot_width,omitempty"`
	// SlotUnseen is true when the port above the card cannot be read, as in a
	// virtual machine. SlotGen and SlotWidth may then be the card's own.
	SlotUnseen bool `json:"slot_unseen,omitempty"`
	// CardGen and CardWidth are the card's own limits.
	CardGen   int `json:"card_gen,omitempty"`
	CardWidth int `json:"card_width,omitempty"`
	// Bridges lists the way to the card: the host bridge, then each port.
	Bridges []string `json:"bridges,omitempty"`
	// Hops lists the links between the CPU and the card's own link, starting at the CPU. A card on a root port
	// has none, and a link that cannot be read is left out.
	Hops []Hop `json:"hops,omitempty"`
}

// A Hop is a PCIe link that leads down to a switch. All the GPUs behind that switch share it.
type Hop struct {
	// Port is the PCI address of the link's upper end, and Switch that of its lower end.
	Port   string `json:"port"`
	Switch string `json:"switch"`
	// Gen and Width are the link as it was read. As with a card's own link, they count only if UnderLoad is true.
	Gen       int  `json:"gen,omitempty"`
	Width     int  `json:"width,omitempty"`
	UnderLoad bool `json:"under_load"`
	// MaxGen and MaxWidth are the most that its two ends allow together.
	MaxGen   int `json:"max_gen,omitempty"`
	MaxWidth int `json:"max_width,omitempty"`
	// Virtual is true in a virtual machine. Some hypervisors pass on the real link's figures, and some invent them.
	Virtual bool `json:"virtual,omitempty"`
	// Errors holds the AER counters of its two ends together.
	Errors *Errors `json:"errors,omitempty"`
}

// NVLink describes a GPU's NVLinks.
type NVLink struct {
	Version string `json:"version,omitempty"`
	// Links counts the links that exist, and Active those that are up.
	Links  int `json:"links"`
	Active int `json:"active"`
	// ToSwitch counts the active links that end at an NVSwitch.
	ToSwitch int `json:"to_switch,omitempty"`
	// MostActive is the highest Active among the node's GPUs of this model, selected or not.
	MostActive int `json:"most_active,omitempty"`
	// LinkRate is the data rate of one link.
	LinkRate float64 `json:"link_rate,omitempty"`
}

// C2C describes the NVLink-C2C links between a GPU and its CPU.
type C2C struct {
	// Links counts the links that exist, and Active those that are up. Down lists the others by number.
	Links  int   `json:"links"`
	Active int   `json:"active"`
	Down   []int `json:"down,omitempty"`
	// LinkRate is the data rate of one link.
	LinkRate float64 `json:"link_rate,omitempty"`
}

// A Registration is a GPU's standing with the fabric of NVSwitches, within its node or beyond.
type Registration struct {
	State RegistrationState `json:"state"`
	// Error is NVML's account of a registration that failed.
	Error string `json:"error,omitempty"`
	// Health lists what NVML finds wrong with the GPU's part of the fabric.
	Health []FabricFault `json:"health,omitempty"`
}

// A RegistrationState says how far a GPU has come in joining the fabric.
type RegistrationState string

// The states. Only a GPU that has completed its registration can use the switches.
const (
	RegistrationNotStarted RegistrationState = "not-started"
	RegistrationInProgress RegistrationState = "in-progress"
	RegistrationCompleted  RegistrationState = "completed"
	RegistrationFailed     RegistrationState = "failed"
)

// A FabricFault is one entry of NVML's fabric health mask.
type FabricFault string

// The faults.
const (
	FabricDegraded      FabricFault = "degraded-bandwidth"
	FabricRecovering    FabricFault = "route-recovery"
	FabricRouteFailed   FabricFault = "route-unhealthy"
	FabricAccessTimeout FabricFault = "access-timeout"
	FabricMisconfigured FabricFault = "incorrect-configuration"
)

// A Board is the part that holds a GPU.
type Board struct {
	Serial     string `json:"serial,omitempty"`
	PartNumber string `json:"part_number,omitempty"`
	VBIOS      string `json:"vbios,omitempty"`
	Form       Form   `json:"form,omitempty"`
	// ModuleID is a module's position on its baseboard.
	ModuleID *int `json:"module_id,omitempty"`
}

// A Form says how a board is mounted.
type Form string

// The forms.
const (
	FormCard   Form = "card"   // in a PCIe slot
	FormModule Form = "module" // SXM, or part of a superchip: it has no slot, riser or bridge
)

// A Route is the closest connection between two GPUs.
type Route string

// The routes, fastest first.
const (
	ViaNVSwitch   Route = "nvswitch"
	ViaNVLink     Route = "nvlink"
	ViaPCIeSwitch Route = "pcie-switch"
	ViaHostBridge Route = "host-bridge"
	ViaSystem     Route = "system" // between host bridges or CPU sockets
)

// IsNVLink reports whether the route is known, and over NVLink.
func (r Route) IsNVLink() bool { return r == ViaNVSwitch || r == ViaNVLink }

// IsPCIe reports whether the route is known, and over PCIe.
func (r Route) IsPCIe() bool { return r != "" && !r.IsNVLink() }

// A Peer is another GPU of the same node.
type Peer struct {
	Index int `json:"index"`
	// Access is whether this GPU can address the peer's memory.
	Access bool  `json:"access"`
	Route  Route `json:"route,omitempty"`
	// Links counts the NVLinks that join the two directly.
	Links int `json:"links,omitempty"`
}
