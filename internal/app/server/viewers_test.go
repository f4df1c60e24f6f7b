package server

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/bobbin/bobbin/internal/app/spec"
	"github.com/bobbin/bobbin/internal/staging"
	"github.com/bobbin/bobbin/records"
)

func TestWhoMaySeeThePage(t *testing.T) {
	lists := spec.ACLs{UIUsers: []string{"ui"}, ViewUsers: []string{"view"}, ViewGroups: []string{"team"}, ModifyUsers: []string{"modify"}}
	for name, test := range map[string]struct {
		inSpec                 bool
		onSite, administrators string
		users, groups          []string
	}{
		"no ACLs":                    {false, "false", "admin ops", []string{"*"}, nil},
		"the site's":                 {false, "true", "admin ops", []string{"owner", "admin"}, []string{"ops"}},
		"the site's, open to all":    {false, "true", "*", []string{"owner", "*"}, nil},
		"the spec's":                 {true, "false", "admin ops", []string{"owner", "ui", "view"}, []string{"team"}},
		"both":                       {true, "true", "admin ops", []string{"owner", "ui", "view", "admin"}, []string{"team", "ops"}},
		"both, with the site's open": {true, "true", "*", []string{"owner", "ui", "view"}, []string{"team"}},
	} {
		lists.Enable = test.inSpec
		conf := map[string]string{"yarn.acl.enable": test.onSite, "yarn.admin.acl": test.administrators}
		acl := (&Server{Spec: &spec.Spec{ACLs: lists}, Manifest: &staging.Manifest{User: "owner", HadoopConf: conf}}).viewACL()
		assert.ElementsMatch(t, test.users, acl.Users, name)
		assert.ElementsMatch(t, test.groups, acl.Groups, name)
	}
}

func TestOnlyUIUsersMayUseAddedPages(t *testing.T) {
	server := &Server{
		Spec:     &spec.Spec{ACLs: spec.ACLs{Enable: true, UIUsers: []string{"ui"}, ViewUsers: []string{"*"}, ViewGroups: []string{"team"}}},
		Manifest: &staging.Manifest{User: "owner", HadoopConf: map[string]string{"yarn.acl.enable": "true", "yarn.admin.acl": "admin"}},
	}
	assert.Equal(t, records.ACL{Users: []string{"owner", "ui"}}, server.addedPagesACL())
	server.Spec.ACLs.Enable = false
	assert.Equal(t, records.ACL{Users: []string{"admin", "owner"}}, server.addedPagesACL())
}
