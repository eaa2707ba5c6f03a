// The Pulumi plugin `depot`, on Pulumi's own SDK. A crate is a file in the folder `crates`, and a shelf is a component.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const schema = `{
	"name": "depot",
	"resources": {
		"depot:index/crate:Crate": {
			"inputProperties": {"kind": {"const": "crate"}, "combination": {"secret": true}},
			"properties": {"key": {"secret": true}}
		},
		"depot:index:Shelf": {"isComponent": true}
	},
	"functions": {"depot:index/hash:hash": {}}
}`

type depot struct {
	rpc.UnimplementedResourceProviderServer
	engine *grpc.ClientConn
	// Begins each address: the setting `site`, the variable DEPOT_SITE, or the parameter. A setting that is marked
	// secret has `secret-` put before it.
	site string
}

func main() {
	engine, err := grpc.NewClient(os.Args[len(os.Args)-1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	server, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Init: func(server *grpc.Server) error {
		rpc.RegisterResourceProviderServer(server, &depot{engine: engine, site: os.Getenv("DEPOT_SITE")})
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Port)
	<-server.Done
}

// GetSchema adds a line to the file `schemas`, so that a test can count the calls.
func (d *depot) GetSchema(context.Context, *rpc.GetSchemaRequest) (*rpc.GetSchemaResponse, error) {
	earlier, _ := os.ReadFile("schemas")
	return &rpc.GetSchemaResponse{Schema: schema}, os.WriteFile("schemas", append(earlier, "fetched\n"...), 0o600)
}

func (d *depot) Parameterize(_ context.Context, request *rpc.ParameterizeRequest) (*rpc.ParameterizeResponse, error) {
	parameter := request.GetValue()
	d.site = string(parameter.Value)
	return &rpc.ParameterizeResponse{Name: parameter.Name, Version: parameter.Version}, nil
}

func (d *depot) Configure(_ context.Context, request *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	if site, isSet := request.Args.Fields["site"]; isSet {
		d.site = textOf(site.AsInterface())
		if site.GetStructValue() != nil {
			d.site = "secret-" + d.site
		}
	}
	return &rpc.ConfigureResponse{AcceptSecrets: true, AcceptResources: true, AcceptOutputs: true, SupportsPreview: true}, nil
}
