// A Pulumi program in Go: a crate with the configured label, and a shelf and another crate that are made from it.
package main

import (
	"errors"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

type crate struct {
	pulumi.CustomResourceState
	Address pulumi.StringOutput `pulumi:"address"`
	Notes   pulumi.MapOutput    `pulumi:"notes"`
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
		var first, second crate
		var rest shelf
		if err := ctx.RegisterResource("depot:index/crate:Crate", "first", pulumi.Map{"label": pulumi.String(label)}, &first); err != nil {
			return err
		}
		labels := pulumi.Map{"labels": pulumi.StringArray{first.Address}}
		if err := ctx.RegisterRemoteComponentResource("depot:index:Shelf", "rest", labels, &rest); err != nil {
			return err
		}
		notes := pulumi.Map{"notes": pulumi.Map{"after": first.ID(), "rank": pulumi.Int(2)}}
		if err := ctx.RegisterResource("depot:index/crate:Crate", "second", notes, &second); err != nil {
			return err
		}
		ctx.Export("notes", second.Notes.ApplyT(func(notes map[string]any) int { return len(notes) }))
		ctx.Export("addresses", rest.Addresses)
		ctx.Export("stack", pulumi.String(ctx.Project()+"/"+ctx.Stack()))
		return nil
	})
}
