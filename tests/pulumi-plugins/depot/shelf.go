package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// A shelf has a crate for each of its labels.
type shelf struct {
	pulumi.ResourceState
	Addresses pulumi.StringArrayOutput `pulumi:"addresses"`
}

type shelfArgs struct {
	// How many there are is known in a preview, though each may not be.
	Labels []pulumi.StringInput `pulumi:"labels"`
}

type crate struct {
	pulumi.CustomResourceState
	Address pulumi.StringOutput `pulumi:"address"`
}

func (d *depot) Construct(ctx context.Context, request *rpc.ConstructRequest) (*rpc.ConstructResponse, error) {
	return provider.Construct(ctx, request, d.engine, construct)
}

func construct(
	ctx *pulumi.Context, token, name string, inputs provider.ConstructInputs, options pulumi.ResourceOption,
) (*provider.ConstructResult, error) {
	var args shelfArgs
	var made shelf
	if err := inputs.CopyTo(&args); err != nil {
		return nil, err
	} else if len(args.Labels) == 0 {
		return nil, errors.New("a shelf needs labels")
	} else if err := ctx.RegisterComponentResource(token, name, &made, options); err != nil {
		return nil, err
	}
	var addresses pulumi.StringArray
	for place, label := range args.Labels {
		var child crate
		name, inputs := fmt.Sprint(name, "-", place), pulumi.Map{"label": label}
		if err := ctx.RegisterResource("depot:index/crate:Crate", name, inputs, &child, pulumi.Parent(&made)); err != nil {
			return nil, err
		}
		addresses = append(addresses, child.Address)
	}
	made.Addresses = addresses.ToStringArrayOutput()
	if err := ctx.RegisterResourceOutputs(&made, pulumi.Map{"addresses": made.Addresses}); err != nil {
		return nil, err
	}
	return provider.NewConstructResult(&made)
}

// Call is the method `greet`, of anything. It says the argument `word` and the site.
func (d *depot) Call(ctx context.Context, request *rpc.CallRequest) (*rpc.CallResponse, error) {
	word := request.Args.Fields["word"].GetStringValue()
	if word == "" {
		return &rpc.CallResponse{Failures: []*rpc.CheckFailure{{Property: "word", Reason: "it is empty"}}}, nil
	}
	return &rpc.CallResponse{Return: encode(map[string]any{"greeting": word + " from " + d.site})}, nil
}
