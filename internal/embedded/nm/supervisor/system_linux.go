package supervisor

// executable names this program even after its file was replaced or removed.
func executable() (string, error) { return "/proc/self/exe", nil }
