// A Pulumi program in Go: a crate with the configured label, and a shelf that is made from it.
package main

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

type crate struct {
	pulumi.CustomResourceState
	Address pulumi.StringOutput `pulumi:"address"`
}

type shelf struct {
	pulumi.ResourceState
	Addresses pulumi.StringArrayOutput `pulumi:"addresses"`
}

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		label := config.Get(ctx, "label")
		if label == "" {
			return errors.New("there is no label")
		}
		var first crate
		var rest shelf
		if err := ctx.RegisterResource("depot:index/crate:Crate", "first", pulumi.Map{"label": pulumi.String(label)}, &first); err != nil {
			return err
		}
		labels := pulumi.Map{"labels": pulumi.StringArray{first.Address}}
		if err := ctx.RegisterRemoteComponentResource("depot:index:Shelf", "rest", labels, &rest); err != nil {
			return err
		}
		ctx.Export("addresses", rest.Addresses)
		ctx.Export("stack", pulumi.String(ctx.Project()+"/"+ctx.Stack()))
		return nil
	})
}
