package nvml

import (
	"encoding/binary"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// A field names one of NVML's values. Its scope is the link that it is about, or zero for the whole GPU.
type field struct {
	id    uint32
	scope int
}

// wholeGPU is the scopes of a field that is about no link.
var wholeGPU = []int{0}

// fieldsOf lists each ID in each scope.
func fieldsOf(scopes []int, ids ...uint32) []field {
	var fields []field
	for _, id := range ids {
		for _, scope := range scopes {
			fields = append(fields, field{id: id, scope: scope})
		}
	}
	return fields
}

// fieldValues holds the fields that could be read.
type fieldValues map[field]int64

// readFields reads fields in one call. Every call waits for a lock in the driver that all of NVML's users share.
func readFields(d nvml.Device, fields []field) fieldValues {
	answers := make([]nvml.FieldValue, len(fields))
	for i, f := range fields {
		answers[i] = nvml.FieldValue{FieldId: f.id, ScopeId: uint32(f.scope)}
	}
	if len(answers) == 0 || d.GetFieldValues(answers) != nvml.SUCCESS {
		return nil
	}
	values := fieldValues{}
	for i, answer := range answers {
		if nvml.Return(answer.NvmlReturn) == nvml.SUCCESS {
			values[fields[i]] = integer(answer)
		}
	}
	return values
}

// integer reads only as much of the union as the value's type takes. The rest may hold anything.
func integer(v nvml.FieldValue) int64 {
	switch nvml.ValueType(v.ValueType) {
	case nvml.VALUE_TYPE_UNSIGNED_LONG, nvml.VALUE_TYPE_UNSIGNED_LONG_LONG, nvml.VALUE_TYPE_SIGNED_LONG_LONG:
		return int64(binary.LittleEndian.Uint64(v.Value[:]))
	case nvml.VALUE_TYPE_UNSIGNED_SHORT:
		return int64(binary.LittleEndian.Uint16(v.Value[:]))
	default:
		return int64(binary.LittleEndian.Uint32(v.Value[:]))
	}
}

// sum adds up some fields. The sum is known only if all its parts are.
func (v fieldValues) sum(fields []field) (sum int64, ok bool) {
	for _, f := range fields {
		value, read := v[f]
		if !read {
			return 0, false
		}
		sum += value
	}
	return sum, len(fields) > 0
}

// get returns one field's value, or zero.
func (v fieldValues) get(id uint32, scope int) int { return int(v[field{id: id, scope: scope}]) }
