package units

import "strconv"

// Percent writes a fraction as a whole percentage. It rounds down, so that only the whole is 100%.
func Percent(fraction float64) string {
	// YARN keeps a fraction in 32 bits, in which 0.29 is a little less than that.
	const precision = 1e-5
	whole := int(100*fraction + precision)
	if fraction < 1 {
		whole = min(whole, 99)
	}
	return strconv.Itoa(whole) + "%"
}
