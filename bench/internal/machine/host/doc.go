// Package host is the CPUs' side of a machine.
//
// A System reads what the operating system says about itself: NUMA nodes, caches, free memory and the PCI bus.
// A fact that cannot be read stays unknown. internal/kernellab tests it against a real kernel. It reads through an
// fs.FS, so that other tests can describe the machines that QEMU cannot be.
//
// Workers are threads bound to one NUMA node. They allocate memory there, outside Go's heap, so that a driver can pin
// it. They fill and verify that memory, and they run the tests that need no GPU.
package host
