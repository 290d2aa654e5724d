package bench

import "runtime/debug"

// Version is gpubw's.
const Version = "0.2.0"

// commit is set by the linker in a release build.
var commit string

// Commit returns the commit that this build is from, or "" if that is unknown.
func Commit() string {
	info, ok := debug.ReadBuildInfo()
	if commit != "" || !ok || info.Main.Path != "gpubw" {
		return commit
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value[:min(12, len(setting.Value))]
		}
	}
	return ""
}
