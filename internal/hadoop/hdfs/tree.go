package hdfs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin/bobbin/internal/hadoop/pb/hdfspb"
	"github.com/bobbin/bobbin/internal/hadoop/tokens"
)

// Stat describes a file or folder.
func (c *Client) Stat(ctx context.Context, name string) (fs.FileInfo, error) {
	var response hdfspb.GetFileInfoResponse
	if err := c.ask(ctx, name, "getFileInfo", &hdfspb.GetFileInfoRequest{Src: &name}, &response); err != nil {
		return nil, err
	}
	if response.Fs == nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: fs.ErrNotExist}
	}
	return fileInfo{path.Base(name), response.Fs}, nil
}

// List returns a folder's entries in order of name.
func (c *Client) List(ctx context.Context, name string) ([]fs.FileInfo, error) {
	var entries []fs.FileInfo
	for after, more := []byte{}, true; more; {
		var response hdfspb.GetListingResponse
		if err := c.ask(ctx, name, "getListing", &hdfspb.GetListingRequest{Src: &name, StartAfter: after, NeedLocation: new(false)}, &response); err != nil {
			return nil, err
		}
		if response.DirList == nil {
			return nil, &fs.PathError{Op: "list", Path: name, Err: fs.ErrNotExist}
		}
		page := response.DirList.PartialListing
		for _, status := range page {
			if after = status.Path; len(after) == 0 { // A file lists as itself, without a name.
				return nil, &fs.PathError{Op: "list", Path: name, Err: syscall.ENOTDIR}
			}
			entries = append(entries, fileInfo{string(status.Path), status})
		}
		more = len(page) > 0 && response.DirList.GetRemainingEntries() > 0
	}
	// The name node compares bytes as signed numbers.
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// MkdirAll makes folders that only their owner can enter.
func (c *Client) MkdirAll(ctx context.Context, name string) error {
	return c.ask(ctx, name, "mkdirs", &hdfspb.MkdirsRequest{Src: &name, Masked: permission(0o700), CreateParent: new(true)}, &hdfspb.MkdirsResponse{})
}

// Mkdir makes one folder, within one that exists. It is no error if the folder exists already.
func (c *Client) Mkdir(ctx context.Context, name string, mode fs.FileMode) error {
	return c.ask(ctx, name, "mkdirs", &hdfspb.MkdirsRequest{Src: &name, Masked: permission(mode), CreateParent: new(false)}, &hdfspb.MkdirsResponse{})
}

// Rename is atomic. It replaces a file, but never a folder that has entries.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	wait := &counting{waiter: c.options.Server}
	err := c.askWith(ctx, wait, from, "rename2", &hdfspb.Rename2Request{Src: &from, Dst: &to, OverwriteDest: new(true)}, &hdfspb.Rename2Response{})
	if wait.tries > 1 && errors.Is(err, fs.ErrNotExist) {
		_, err = c.Stat(ctx, to) // The try whose reply was lost may have done it.
	}
	return err
}

// RemoveAll succeeds if there is nothing to remove.
func (c *Client) RemoveAll(ctx context.Context, name string) error {
	return c.ask(ctx, name, "delete", &hdfspb.DeleteRequest{Src: &name, Recursive: new(true)}, &hdfspb.DeleteResponse{})
}

// Touch sets the modification time.
func (c *Client) Touch(ctx context.Context, name string, modified time.Time) error {
	const unchanged = math.MaxUint64 // Java's -1
	request := &hdfspb.SetTimesRequest{Src: &name, Mtime: new(uint64(modified.UnixMilli())), Atime: new(uint64(unchanged))}
	return c.ask(ctx, name, "setTimes", request, &hdfspb.SetTimesResponse{})
}

// DelegationToken returns a new token that stands for the user. It names no service yet.
func (c *Client) DelegationToken(ctx context.Context, renewer string) (tokens.Token, error) {
	var response hdfspb.GetDelegationTokenResponse
	err := c.ask(ctx, "/", "getDelegationToken", &hdfspb.GetDelegationTokenRequest{Renewer: &renewer}, &response)
	if err == nil && response.Token == nil {
		err = errors.New("the name node issues no tokens, so its security seems to be off")
	}
	return tokenOf(response.Token), err
}

func tokenOf(token *hdfspb.Token) tokens.Token {
	return tokens.Token{Identifier: token.GetIdentifier(), Password: token.GetPassword(), Kind: token.GetKind()}
}

// KeyProvider returns the URI of the server that holds the keys of encryption zones, or nothing. As
// in Java, the name node's word comes before the client's configuration.
func (c *Client) KeyProvider(ctx context.Context) (string, error) {
	hadoop := c.options.Conf
	configured := hadoop.Get("hadoop.security.key.provider.path", "")
	if hadoop.Bool("dfs.client.ignore.namenode.default.kms.uri", false) {
		return configured, nil
	}
	defaults, err := c.serverDefaults(ctx, c.options.Server)
	return cmp.Or(defaults.GetKeyProviderUri(), configured), c.explain(ctx, "getServerDefaults", "/", err)
}

// ErasureCoding returns the name of the policy by which a folder's new files are striped, or nothing.
func (c *Client) ErasureCoding(ctx context.Context, name string) (string, error) {
	var response hdfspb.GetErasureCodingPolicyResponse
	err := c.ask(ctx, name, "getErasureCodingPolicy", &hdfspb.GetErasureCodingPolicyRequest{Src: &name}, &response)
	if exception(err) == "RpcNoSuchMethodException" { // Hadoop 2 has no erasure coding.
		return "", nil
	}
	return inFull(response.EcPolicy).GetName(), err
}

// EncryptionZone returns the zone that a folder lies in, or nil.
func (c *Client) EncryptionZone(ctx context.Context, name string) (*hdfspb.EncryptionZone, error) {
	var response hdfspb.GetEZForPathResponse
	err := c.ask(ctx, name, "getEZForPath", &hdfspb.GetEZForPathRequest{Src: &name}, &response)
	return response.Zone, err
}

func permission(mode fs.FileMode) *hdfspb.FsPermission {
	return &hdfspb.FsPermission{Perm: new(uint32(mode.Perm()))}
}

type fileInfo struct {
	name   string
	status *hdfspb.HdfsFileStatus
}

func (f fileInfo) Name() string       { return f.name }
func (f fileInfo) Size() int64        { return int64(f.status.GetLength()) }
func (f fileInfo) ModTime() time.Time { return time.UnixMilli(int64(f.status.GetModificationTime())) }
func (f fileInfo) IsDir() bool        { return f.Mode().IsDir() }
func (f fileInfo) Sys() any           { return nil }

func (f fileInfo) Mode() fs.FileMode {
	mode := fs.FileMode(f.status.GetPermission().GetPerm()).Perm()
	if f.status.GetFileType() == hdfspb.HdfsFileStatus_IS_DIR {
		mode |= fs.ModeDir
	}
	return mode
}
