package main

import (
	"context"
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/archive"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/asset"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// Invoke is the function `hash`. For the asset or archive `of`, it gives the hash that came with it, and Pulumi's own.
func (d *depot) Invoke(_ context.Context, request *rpc.InvokeRequest) (*rpc.InvokeResponse, error) {
	fields, _ := request.Args.AsMap()["of"].(map[string]any)
	given := fields["hash"]
	delete(fields, "hash")
	own, err := hash(fields)
	return &rpc.InvokeResponse{Return: encode(map[string]any{"given": given, "own": own})}, err
}

func hash(fields map[string]any) (string, error) {
	if file, isAsset, err := asset.Deserialize(fields); isAsset || err != nil {
		if err == nil {
			err = file.EnsureHash()
		}
		return file.Hash, err
	}
	files, isArchive, err := archive.Deserialize(withMembersDecoded(fields))
	if !isArchive || err != nil {
		return "", errors.Join(err, errors.New("there is nothing to hash"))
	}
	err = files.EnsureHash()
	return files.Hash, err
}

// The SDK wants an archive's members decoded before the archive itself.
func withMembersDecoded(fields map[string]any) map[string]any {
	members, _ := fields["assets"].(map[string]any)
	for name, member := range members {
		if file, isAsset, _ := asset.Deserialize(member.(map[string]any)); isAsset {
			members[name] = file
		} else {
			members[name], _, _ = archive.Deserialize(withMembersDecoded(member.(map[string]any)))
		}
	}
	return fields
}
