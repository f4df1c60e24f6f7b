package am

// TreatAsManaged makes a test's unmanaged master end as one from Connect would.
func TreatAsManaged(m *Master) { m.hooks.unmanaged = false }
