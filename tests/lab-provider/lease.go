package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

const leaseTime = 200 * time.Millisecond

// lease is an ephemeral resource that writes each thing that is done to it in a log.
type lease struct{}

type leaseModel struct {
	Name  types.String `tfsdk:"name"`
	Log   types.String `tfsdk:"log"`
	Token types.String `tfsdk:"token"`
}

func (*lease) Metadata(_ context.Context, _ ephemeral.MetadataRequest, response *ephemeral.MetadataResponse) {
	response.TypeName = "lab_lease"
}

func (*lease) Schema(_ context.Context, _ ephemeral.SchemaRequest, response *ephemeral.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"name":  schema.StringAttribute{Required: true},
		"log":   schema.StringAttribute{Required: true},
		"token": schema.StringAttribute{Computed: true},
	}
}

func (*lease) Open(ctx context.Context, request ephemeral.OpenRequest, response *ephemeral.OpenResponse) {
	var model leaseModel
	response.Diagnostics.Append(request.Config.Get(ctx, &model)...)
	model.Token = types.StringValue("token-of-" + model.Name.ValueString())
	response.Diagnostics.Append(response.Result.Set(ctx, model)...)
	log, err := json.Marshal(model.Log.ValueString())
	report(&response.Diagnostics, err)
	response.Diagnostics.Append(response.Private.SetKey(ctx, "log", log)...)
	report(&response.Diagnostics, record(log, "open"))
	response.RenewAt = time.Now().Add(leaseTime)
}

func (*lease) Renew(ctx context.Context, request ephemeral.RenewRequest, response *ephemeral.RenewResponse) {
	log, _ := request.Private.GetKey(ctx, "log")
	report(&response.Diagnostics, record(log, "renew"))
	response.RenewAt = time.Now().Add(leaseTime)
}

func (*lease) Close(ctx context.Context, request ephemeral.CloseRequest, response *ephemeral.CloseResponse) {
	log, _ := request.Private.GetKey(ctx, "log")
	report(&response.Diagnostics, record(log, "close"))
}

// record adds a line to the file whose path is given as JSON.
func record(log []byte, line string) error {
	var path string
	if err := json.Unmarshal(log, &path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}

func report(diagnostics *diag.Diagnostics, err error) {
	if err != nil {
		diagnostics.AddError("The lab has failed", err.Error())
	}
}
