package nvml

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpubw/bench/report"
)

// pcie describes the GPU's PCIe link, or returns nil if NVML knows of none.
func (l *Library) pcie(d nvml.Device) *report.PCIe {
	slotGen := known(d.GetMaxPcieLinkGeneration())
	if slotGen == 0 {
		return nil
	}
	link := &report.PCIe{
		Gen:       known(d.GetCurrPcieLinkGeneration()),
		Width:     known(d.GetCurrPcieLinkWidth()),
		SlotGen:   slotGen,
		SlotWidth: known(d.GetMaxPcieLinkWidth()),
	}
	if l.has("nvmlDeviceGetGpuMaxPcieLinkGeneration") {
		link.CardGen = known(d.GetGpuMaxPcieLinkGeneration())
	}
	return link
}

// linkVersions translates NVML's enumeration, which is not the generation.
var linkVersions = map[uint32]string{1: "1.0", 2: "2.0", 3: "2.2", 4: "3.0", 5: "3.1", 6: "4.0", 7: "5.0", 8: "6.0"}

// mostLinks bounds a count of NVLinks or C2C links. The newest header allows 36 NVLinks.
const mostLinks = 64

// readLinkFields reads how many NVLinks and C2C links a GPU has, and then the state and the speed of each.
func readLinkFields(d nvml.Device) fieldValues {
	values := readFields(d, fieldsOf(wholeGPU,
		nvml.FI_DEV_NVLINK_LINK_COUNT, nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, nvml.FI_DEV_C2C_LINK_COUNT))
	nvLinks := values.links(nvml.FI_DEV_NVLINK_LINK_COUNT)
	c2cLinks := values.links(nvml.FI_DEV_C2C_LINK_COUNT)
	maps.Copy(values, readFields(d, slices.Concat(
		fieldsOf(nvLinks, nvml.FI_DEV_NVLINK_GET_STATE, nvml.FI_DEV_NVLINK_GET_SPEED),
		fieldsOf(c2cLinks, nvml.FI_DEV_C2C_LINK_GET_STATUS, nvml.FI_DEV_C2C_LINK_GET_MAX_BW),
	)))
	return values
}

// links lists the numbers of the links that a field counts.
func (v fieldValues) links(countID uint32) []int {
	var links []int
	for link := range min(v.get(countID, 0), mostLinks) {
		links = append(links, link)
	}
	return links
}

// nvLinks describes the GPU's NVLinks, and counts the direct ones by the PCI address at their far end.
func (l *Library) nvLinks(g *gpu, values fieldValues) (*report.NVLink, map[string]int) {
	speed := values.get(nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON, 0)
	for _, link := range values.links(nvml.FI_DEV_NVLINK_LINK_COUNT) {
		up, exists := g.nvLinkState(link, values)
		switch {
		case !exists:
		case up:
			g.nvLinksUp = append(g.nvLinksUp, link)
			speed = cmp.Or(speed, values.get(nvml.FI_DEV_NVLINK_GET_SPEED, link))
		default:
			g.nvLinksDown = append(g.nvLinksDown, link)
		}
	}
	active := len(g.nvLinksUp)
	links := &report.NVLink{Links: active + len(g.nvLinksDown), Active: active, LinkRate: dataRate(speed)}
	if links.Links == 0 {
		return nil, nil
	}
	if active == 0 {
		return links, nil
	}
	links.Version = linkVersions[known(g.device.GetNvLinkVersion(g.nvLinksUp[0]))]
	var linksTo map[string]int
	links.ToSwitch, linksTo = l.farEnds(g)
	return links, linksTo
}

// nvLinkState reads a link as NCCL does: from Hopper on by a field, which also knows a link that sleeps to save power.
func (g *gpu) nvLinkState(link int, values fieldValues) (up, exists bool) {
	state, read := values[field{id: nvml.FI_DEV_NVLINK_GET_STATE, scope: link}]
	if read && g.major >= hopper {
		return state == nvml.NVLINK_STATE_ACTIVE || state == nvml.NVLINK_STATE_SLEEP, true
	}
	enabled, result := g.device.GetNvLinkState(link)
	return enabled == nvml.FEATURE_ENABLED, result == nvml.SUCCESS
}

// farEnds counts the active NVLinks that end at a switch, and the others by the PCI address of their end, if known.
func (l *Library) farEnds(g *gpu) (toSwitch int, linksTo map[string]int) {
	// No board mixes switched links with direct ones, so the first link answers for all.
	kind := l.farEndKind(g.device, g.nvLinksUp[0])
	if kind == nvml.NVLINK_DEVICE_TYPE_SWITCH {
		return len(g.nvLinksUp), nil
	}
	linksTo = map[string]int{}
	for _, link := range g.nvLinksUp {
		far, result := g.device.GetNvLinkRemotePciInfo(link)
		switch {
		case result != nvml.SUCCESS:
		case far.Domain != math.MaxUint32:
			linksTo[address(far)]++
		case kind == nvml.NVLINK_DEVICE_TYPE_UNKNOWN:
			// An end that is not on this bus has an address of all ones. Like NCCL, take it for a switch.
			toSwitch++
		}
	}
	return toSwitch, linksTo
}

func (l *Library) farEndKind(d nvml.Device, link int) nvml.IntNvLinkDeviceType {
	if !l.has("nvmlDeviceGetNvLinkRemoteDeviceType") {
		return nvml.NVLINK_DEVICE_TYPE_UNKNOWN
	}
	kind, result := d.GetNvLinkRemoteDeviceType(link)
	if result != nvml.SUCCESS {
		return nvml.NVLINK_DEVICE_TYPE_UNKNOWN
	}
	return kind
}

// dataRate turns a link's speed in MB/s into its data rate in GB/s. Some
// drivers give the signalling rate, which is 17/16 of a round figure.
func dataRate(speed int) float64 {
	rate := float64(speed) / 1000
	payload := rate * 16 / 17
	round := math.Round(payload/5) * 5
	if math.Abs(payload-round) < 0.01 {
		return round
	}
	return rate
}

// c2cLinks describes the chip-to-chip links between the GPU and its CPU, and adds up the GB/s of those that are up.
func (g *gpu) c2cLinks(values fieldValues) (links *report.C2C, rate float64) {
	links = &report.C2C{}
	speed := 0
	for _, link := range values.links(nvml.FI_DEV_C2C_LINK_COUNT) {
		status, exists := values[field{id: nvml.FI_DEV_C2C_LINK_GET_STATUS, scope: link}]
		switch {
		case !exists:
		case status == 0:
			links.Down = append(links.Down, link)
		default:
			g.c2cLinksUp = append(g.c2cLinksUp, link)
			speed += values.get(nvml.FI_DEV_C2C_LINK_GET_MAX_BW, link)
		}
	}
	links.Active = len(g.c2cLinksUp)
	links.Links = links.Active + len(links.Down)
	// With none up, the GPU reaches its CPU in another way, and its links lead nowhere.
	if links.Active == 0 {
		return nil, 0
	}
	links.LinkRate = float64(speed/links.Active) / 1000
	return links, float64(speed) / 1000
}
