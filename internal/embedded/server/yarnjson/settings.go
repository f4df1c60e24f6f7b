package yarnjson

import (
	"strings"
	"time"

	"github.com/bobbin/bobbin/internal/embedded/rm"
	"github.com/bobbin/bobbin/internal/httpapi"
)

// The types in this file are the settings of an application that a client can read and change.

// AppPriority is YARN's type of that name.
type AppPriority struct {
	Priority scalar[int32] `json:"priority"`
}

// NewAppPriority wraps a priority.
func NewAppPriority(priority int32) AppPriority { return AppPriority{scalar[int32]{priority}} }

// Number is the priority. As on YARN, it is 0 if the body gave none.
func (p AppPriority) Number() int32 { return p.Priority.value }

const (
	// lifetime is YARN's only type of timeout.
	lifetime = "LIFETIME"
	// expiryLayout is the one form in which YARN reads and writes an expiry time.
	expiryLayout = "2006-01-02T15:04:05.000-0700"
)

// Timeouts is YARN's AppTimeoutsInfo.
type Timeouts struct {
	List []Timeout `json:"timeout"`
}

// NewTimeouts lists an application's timeouts.
func NewTimeouts(app rm.Details, now time.Time) Timeouts {
	return Timeouts{[]Timeout{NewLifetime(app, now)}}
}

// Timeout is YARN's AppTimeoutInfo.
type Timeout struct {
	Type      string        `json:"type"`
	Expiry    string        `json:"expiryTime"`
	Remaining scalar[int64] `json:"remainingTimeInSeconds"`
}

// NewLifetime describes how long an application may still run.
func NewLifetime(app rm.Details, now time.Time) Timeout {
	if app.Expiry.IsZero() {
		return Timeout{lifetime, "UNLIMITED", scalar[int64]{-1}}
	}
	timeout := Timeout{Type: lifetime, Expiry: app.Expiry.Format(expiryLayout)}
	if !app.Application.State.Ended() {
		timeout.Remaining.value = max(millis(app.Expiry)-millis(now), 0) / 1000
	}
	return timeout
}

// CheckTimeoutType refuses any type of timeout but the lifetime.
func CheckTimeoutType(name string) error {
	if !strings.EqualFold(name, lifetime) {
		return httpapi.BadRequestf("the timeout's type must be %s, not %.100q", lifetime, name)
	}
	return nil
}

// TimeoutChange is the body that sets a timeout.
type TimeoutChange struct {
	Timeout Timeout `json:"timeout"`
}

// Expiry returns the time at which the application is to be killed.
func (c TimeoutChange) Expiry() (time.Time, error) {
	if c.Timeout.Type == "" {
		return time.Time{}, httpapi.BadRequestf(`timeout.type is missing: send {"timeout": {"type": %q, "expiryTime": …}}`, lifetime)
	}
	if err := CheckTimeoutType(c.Timeout.Type); err != nil {
		return time.Time{}, err
	}
	const lastYear = 9999 // JSON's times end here, so the store could not write a later one.
	expiry, err := time.Parse(expiryLayout, c.Timeout.Expiry)
	if err != nil || expiry.UTC().Year() > lastYear {
		return time.Time{}, httpapi.BadRequestf("timeout.expiryTime must be a time such as 2030-01-31T12:00:00.000+0000, not %.100q", c.Timeout.Expiry)
	}
	return expiry, nil
}
