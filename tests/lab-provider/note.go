package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/identityschema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64default"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// note is a file. Its first line is its text, and its second says what else the provider was given when it wrote it.
type note struct{ settings settings }

type noteModel struct {
	Path     types.String  `tfsdk:"path"`
	Text     types.String  `tfsdk:"text"`
	Password types.String  `tfsdk:"password"`
	OnDelete types.String  `tfsdk:"on_delete"`
	Extra    types.Dynamic `tfsdk:"extra"`
	Margins  types.Map     `tfsdk:"margins"`
	Rules    types.Set     `tfsdk:"rule"`
}

type identity struct {
	Path types.String `tfsdk:"path"`
}

func (*note) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "lab_note"
}

func (*note) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	margin := map[string]schema.Attribute{
		"width": schema.Int64Attribute{Optional: true, Computed: true, Default: int64default.StaticInt64(2)},
		"style": schema.StringAttribute{Optional: true, Sensitive: true},
	}
	response.Schema.Attributes = map[string]schema.Attribute{
		"path":      schema.StringAttribute{Required: true, PlanModifiers: []planmodifier.String{stringplanmodifier.RequiresReplace()}},
		"text":      schema.StringAttribute{Required: true},
		"password":  schema.StringAttribute{Optional: true, WriteOnly: true},
		"on_delete": schema.StringAttribute{Optional: true, Description: "`refuse` or `warn`, when a delete is planned."},
		"extra":     schema.DynamicAttribute{Optional: true},
		"margins":   schema.MapNestedAttribute{Optional: true, NestedObject: schema.NestedAttributeObject{Attributes: margin}},
	}
	rule := map[string]schema.Attribute{"name": schema.StringAttribute{Required: true}}
	response.Schema.Blocks = map[string]schema.Block{"rule": schema.SetNestedBlock{NestedObject: schema.NestedBlockObject{Attributes: rule}}}
}

func (*note) IdentitySchema(_ context.Context, _ resource.IdentitySchemaRequest, response *resource.IdentitySchemaResponse) {
	response.IdentitySchema.Attributes = map[string]identityschema.Attribute{"path": identityschema.StringAttribute{RequiredForImport: true}}
}

func (n *note) Configure(_ context.Context, request resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	n.settings, _ = request.ProviderData.(settings)
}

func (*note) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse) {
	if !request.Plan.Raw.IsNull() {
		return
	}
	var model noteModel
	response.Diagnostics.Append(request.State.Get(ctx, &model)...)
	switch model.OnDelete.ValueString() {
	case "refuse":
		response.Diagnostics.AddError("This note is permanent", "Change on_delete first.")
	case "warn":
		response.Diagnostics.AddWarning("This note will be missed", "It has no copy.")
	}
}

func (n *note) write(ctx context.Context, config tfsdk.Config, meta tfsdk.Config) (identity, diag.Diagnostics) {
	var model noteModel
	var module types.String
	diagnostics := config.Get(ctx, &model)
	if !meta.Raw.IsNull() {
		diagnostics.Append(meta.GetAttribute(ctx, path.Root("module"), &module)...)
	}
	given := fmt.Sprintf("site=%s module=%s token=%d password=%d", n.settings.Site.ValueString(), module.ValueString(),
		len(n.settings.Token.ValueString()), len(model.Password.ValueString()))
	file := model.Path.ValueString()
	report(&diagnostics, os.MkdirAll(filepath.Dir(file), 0o755))
	report(&diagnostics, os.WriteFile(file, []byte(model.Text.ValueString()+"\n"+given+"\n"), 0o644))
	return identity{model.Path}, diagnostics
}

func (n *note) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	own, diagnostics := n.write(ctx, request.Config, request.ProviderMeta)
	response.State.Raw = request.Plan.Raw
	response.Diagnostics = append(diagnostics, response.Identity.Set(ctx, own)...)
}

func (n *note) Update(ctx context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	own, diagnostics := n.write(ctx, request.Config, request.ProviderMeta)
	response.State.Raw = request.Plan.Raw
	response.Diagnostics = append(diagnostics, response.Identity.Set(ctx, own)...)
}

func (*note) Read(ctx context.Context, request resource.ReadRequest, response *resource.ReadResponse) {
	var file types.String
	response.Diagnostics.Append(request.State.GetAttribute(ctx, path.Root("path"), &file)...)
	response.Diagnostics.Append(response.Identity.Set(ctx, identity{file})...)
	content, err := os.ReadFile(file.ValueString())
	if errors.Is(err, fs.ErrNotExist) {
		response.State.RemoveResource(ctx)
		return
	}
	report(&response.Diagnostics, err)
	text, _, _ := strings.Cut(string(content), "\n")
	response.Diagnostics.Append(response.State.SetAttribute(ctx, path.Root("text"), text)...)
}

func (*note) Delete(ctx context.Context, request resource.DeleteRequest, response *resource.DeleteResponse) {
	var file types.String
	response.Diagnostics.Append(request.State.GetAttribute(ctx, path.Root("path"), &file)...)
	if err := os.Remove(file.ValueString()); !errors.Is(err, fs.ErrNotExist) {
		report(&response.Diagnostics, err)
	}
}

func (*note) ImportState(ctx context.Context, request resource.ImportStateRequest, response *resource.ImportStateResponse) {
	resource.ImportStatePassthroughWithIdentity(ctx, path.Root("path"), path.Root("path"), request, response)
}
