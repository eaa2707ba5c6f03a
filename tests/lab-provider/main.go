// The lab provider exercises what the packaged providers do not: ephemeral resources that need renewing, identities,
// provider_meta, functions, nested and dynamic attributes, and a refusal to delete. It touches only local files.
package main

import (
	"context"
	"log"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/metaschema"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	options := providerserver.ServeOpts{Address: "registry.terraform.io/stepwright/lab"}
	if err := providerserver.Serve(context.Background(), func() provider.Provider { return &lab{} }, options); err != nil {
		log.Fatal(err)
	}
}

type lab struct{}

type settings struct {
	Site  types.String `tfsdk:"site"`
	Token types.String `tfsdk:"token"`
}

func (*lab) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "lab"
}

func (*lab) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"site":  schema.StringAttribute{Optional: true},
		"token": schema.StringAttribute{Optional: true, Sensitive: true},
	}
}

func (*lab) MetaSchema(_ context.Context, _ provider.MetaSchemaRequest, response *provider.MetaSchemaResponse) {
	response.Schema.Attributes = map[string]metaschema.Attribute{"module": metaschema.StringAttribute{Optional: true}}
}

func (*lab) Configure(ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse) {
	var given settings
	response.Diagnostics.Append(request.Config.Get(ctx, &given)...)
	response.ResourceData = given
}

func (*lab) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return &note{} }}
}

func (*lab) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (*lab) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{func() ephemeral.EphemeralResource { return &lease{} }}
}

func (*lab) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return shout{} }}
}

// shout joins its arguments in capitals, and refuses an empty first one.
type shout struct{}

func (shout) Metadata(_ context.Context, _ function.MetadataRequest, response *function.MetadataResponse) {
	response.Name = "shout"
}

func (shout) Definition(_ context.Context, _ function.DefinitionRequest, response *function.DefinitionResponse) {
	response.Definition = function.Definition{
		Parameters:        []function.Parameter{function.StringParameter{Name: "first"}},
		VariadicParameter: function.StringParameter{Name: "others"},
		Return:            function.StringReturn{},
	}
}

func (shout) Run(ctx context.Context, request function.RunRequest, response *function.RunResponse) {
	var first string
	var others []string
	if response.Error = request.Arguments.Get(ctx, &first, &others); response.Error != nil {
		return
	}
	if first == "" {
		response.Error = function.NewArgumentFuncError(0, "there is nothing to shout")
		return
	}
	response.Error = response.Result.Set(ctx, strings.ToUpper(strings.Join(append([]string{first}, others...), " ")))
}
